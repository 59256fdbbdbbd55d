#pragma once

#include <cstdint>

#include "engine/llama_cpp/settings.h"
#include "model/gguf/gguf_model.h"

namespace oomless::engine::llama_cpp {

/// The shape of one context over a model: the settings, as the engine rounds and bounds them.
struct Shape {
  Tokens cells;         ///< In each stream of a layer that sees everything.
  Tokens window_cells;  ///< In each stream of a layer that has a window.
  std::uint64_t streams = 1;
  std::uint64_t slots = 1;
  Tokens batch;
  Tokens micro_batch;
  const model::TensorType* key_type = nullptr;
  const model::TensorType* value_type = nullptr;
  bool flash_attention = true;
  bool embeddings = false;
  bool cache_on_gpu = true;

  std::uint64_t state_copies = 1;  ///< Speculation keeps further ones, to go back to.
  bool predicts_ahead = false;     ///< The context runs only the multi-token-prediction layers.

  /// A lean runner is another engine's, on ggml. It makes one row of logits for each slot, and its
  /// mask directly in f16.
  bool is_lean = false;
};

[[nodiscard]] Shape shape_of(const model::GgufModel& model, const Settings& settings,
                             const ModelSettings& own, Tokens context);

[[nodiscard]] inline Tokens cells_of(const model::Attention& attention, const Shape& shape) {
  return attention.window ? shape.window_cells : shape.cells;
}

/// Whether the context has a KV cache for the layer.
[[nodiscard]] bool is_cached(const model::GgufModel& model, const model::Layer& layer,
                             const Shape& shape);

/// The values in a row of the V cache. Without flash attention all are as wide as the widest.
[[nodiscard]] std::uint64_t value_row(const model::Spec& spec, const model::Attention& attention,
                                      const Shape& shape);

/// What one cell takes in the layer's KV cache: nothing where it has none.
[[nodiscard]] Bytes cell_size(const model::GgufModel& model, const model::Layer& layer,
                              const Shape& shape);

/// The layer's recurrent state for one sequence.
[[nodiscard]] Bytes state_size(const model::Layer& layer, const Shape& shape);

}  // namespace oomless::engine::llama_cpp
