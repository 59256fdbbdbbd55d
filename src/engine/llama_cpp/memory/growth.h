#pragma once

// The host RAM that llama-server takes after start-up. No figure in its log includes it.

#include "engine/llama_cpp/memory/buffers.h"

namespace oomless::engine::llama_cpp {

/// A context whose sequences the server copies: the model's, and a draft model's.
struct Saved {
  const model::GgufModel* model;
  Shape shape;
};

/// Whether the server keeps checkpoints for the model, given any to keep.
[[nodiscard]] bool needs_checkpoints(const model::Spec& spec, const Settings& settings);

/// Adds the prompt cache and the context checkpoints. `window` is the longest sequence.
void list_saved_state(const std::vector<Saved>& contexts, const Settings& settings, Tokens window,
                      Footprint& footprint);

/// Adds what running requests hold: samplers, bodies, tokens, and outputs beyond one for each slot.
/// `footprint` has its capacity and its projector.
void list_request_buffers(const model::GgufModel& model, const Settings& settings,
                          const Shape& shape, Footprint& footprint);

}  // namespace oomless::engine::llama_cpp
