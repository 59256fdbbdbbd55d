#pragma once

// What is loaded beside a model: a projector for images or sound, and adapters.

#include <string_view>

#include "engine/llama_cpp/memory/buffers.h"

namespace oomless::engine::llama_cpp {

/// Adds the memory in which a projector encodes one input. `prefix` starts its keys: `clip` in a
/// file of its own, and the architecture's name where it is inside the model's.
void list_encoder(const model::Gguf& gguf, std::string_view prefix, const Settings& settings,
                  Device device, Footprint& footprint);

/// Adds a projector's file: its weights, and its encoder.
void list_projector(const model::Gguf& projector, const Placer& placer, Footprint& footprint);

/// Adds a LoRA adapter or a control vector, each tensor beside the one that it changes.
void list_adapter(const model::Gguf& adapter, const Placer& placer, const Layout& layout,
                  const Shape& shape, Footprint& footprint);

}  // namespace oomless::engine::llama_cpp
