#include "engine/vllm/pool.h"

#include <algorithm>

namespace oomless::engine::vllm {
namespace {

template <class Unit>
std::uint64_t how_many(Count<Unit> each, Count<Unit> to_cover) {
  return (round_up(to_cover, each.value) / each.value).value;
}

}  // namespace

void Pool::count_layer(Bytes token_size, std::optional<Tokens> window) {
  const auto same = std::ranges::find_if(kinds_, [&](const Kind& kind) {
    return kind.token_size == token_size && kind.window == window;
  });
  ++(same != kinds_.end() ? *same : kinds_.emplace_back(Kind{token_size, window})).layers;
}

Pool::Pool(const torch::Stage& stage, const Settings& settings)
    : settings_(settings), block_(settings.block) {
  Bytes state;
  Bytes widest;
  const auto add = [&](const model::Layer& layer) {
    if (const Bytes size = stage.token_size(layer, settings.cache_value_size); size > Bytes{}) {
      // Chunked layers are treated as full ones unless a variable asks otherwise.
      const bool slides = settings.hybrid_groups && !layer.attention->chunked;
      count_layer(size, slides ? layer.attention->window : std::nullopt);
      widest = std::max(widest, size);
    }
    if (layer.recurrence) count_layer({}, std::nullopt);
    state = std::max(
        state, stage.state_size(layer, settings.loading.value_size, settings.state_value_size));
  };
  std::ranges::for_each(stage.layers, add);
  if (stage.is_last && settings.loading.with_ahead) add(stage.layers.back());
  if (stage.is_last && settings.draft != nullptr)
    std::ranges::for_each(settings.draft->spec.layers, add);
  if (kinds_.empty()) return;

  const auto [fewest, most] = std::ranges::minmax(kinds_, {}, &Kind::layers);
  group_size_ = 2 * most.layers < 3 * fewest.layers ? most.layers : fewest.layers;
  // A block grows until one layer's page covers a recurrent state.
  if (widest > Bytes{}) block_ = std::max(block_, round_up(Tokens{how_many(widest, state)}, 16));
  page_ = std::max(widest * block_.value, state);
  block_size_ = page_ * group_size_;
}

bool Pool::has_state() const { return std::ranges::count(kinds_, Bytes{}, &Kind::token_size) > 0; }

std::uint64_t Pool::blocks_for(Tokens context) const {
  Tokens blocks;
  for (const Kind& kind : kinds_) {
    std::uint64_t each = (settings_.prefix_caching ? 2 : 1) + settings_.drafted_tokens;
    if (kind.token_size > Bytes{}) {
      const Tokens per_block{page_.value / kind.token_size.value};
      const Tokens in_flight = settings_.batch * settings_.batches_in_flight;
      each = kind.window
                 ? how_many(per_block, std::min(*kind.window - Tokens{1} + in_flight, context)) + 1
                 : how_many(per_block * settings_.context_shards, context);
    }
    blocks += Tokens{each} * how_many(Tokens{group_size_}, Tokens{kind.layers});
  }
  return blocks.value;
}

Tokens Pool::tokens_in(std::uint64_t blocks, Tokens context) const {
  if (kinds_.empty()) return context * settings_.sequences;
  if (kinds_.size() == 1 && !has_state()) return block_ * blocks * settings_.context_shards;
  return scaled(context, static_cast<double>(blocks) / static_cast<double>(blocks_for(context)));
}

}  // namespace oomless::engine::vllm
