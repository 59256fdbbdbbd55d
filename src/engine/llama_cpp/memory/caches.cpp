#include "engine/llama_cpp/memory/caches.h"

#include <algorithm>

namespace oomless::engine::llama_cpp {

// As the constructors of `llama_context` and `llama_kv_cache_iswa` have it.
Shape shape_of(const model::GgufModel& model, const Settings& settings, const ModelSettings& own,
               Tokens context) {
  Shape shape{.streams = settings.unified ? 1 : settings.slots,
              .slots = settings.slots,
              .batch = model.spec.causal ? std::min(context, settings.batch) : settings.batch,
              .key_type = own.key_type,
              .value_type = own.value_type,
              .flash_attention = settings.flash_attention &&
                                 !model.architecture.has(model::Architecture::no_flash_attention),
              .embeddings = settings.embeddings,
              .cache_on_gpu = settings.cache_on_gpu};
  shape.micro_batch = std::min(shape.batch, settings.micro_batch);
  shape.cells = round_up(round_up(context, cell_padding) / shape.streams, cell_padding);

  Tokens window;
  for (const model::Layer& layer : model.spec.layers) {
    if (layer.attention) window = std::max(window, layer.attention->window.value_or(Tokens{}));
  }
  const Tokens reach = window * (shape.slots / shape.streams) + shape.micro_batch;
  shape.window_cells =
      settings.full_windows ? shape.cells : round_up(std::min(shape.cells, reach), cell_padding);
  return shape;
}

bool is_cached(const model::GgufModel& model, const model::Layer& layer, const Shape& shape) {
  if (!layer.attention || layer.attention->cache != model::Attention::Cache::own) return false;
  return layer.predicts_ahead == shape.predicts_ahead ||
         model.architecture.has(model::Architecture::caches_ahead_layers);
}

std::uint64_t value_row(const model::Spec& spec, const model::Attention& attention,
                        const Shape& shape) {
  if (!attention.caches_values()) return 0;
  std::uint64_t width = attention.value_width();
  if (shape.flash_attention) return width;
  for (const model::Layer& layer : spec.layers) {
    if (layer.attention) width = std::max(width, layer.attention->value_width());
  }
  return width;
}

Bytes cell_size(const model::GgufModel& model, const model::Layer& layer, const Shape& shape) {
  if (!layer.attention || !is_cached(model, layer, shape)) return {};
  return shape.key_type->size_of(layer.attention->key_width()) +
         shape.value_type->size_of(value_row(model.spec, *layer.attention, shape));
}

Bytes state_size(const model::Layer& layer, const Shape& shape) {
  if (!layer.recurrence || shape.predicts_ahead) return {};
  return (Bytes{layer.recurrence->convolution_state} + Bytes{layer.recurrence->state}) *
         sizeof(float);
}

}  // namespace oomless::engine::llama_cpp
