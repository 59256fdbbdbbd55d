#pragma once

#include <vector>

#include "engine/vllm/settings.h"

namespace oomless::engine::vllm {

/// How one stage's KV pool is cut into blocks, as v1/core/kv_cache_utils.py does it.
///
/// Layers of one kind form groups of equal size, and the groups share the pool's blocks. A group
/// that is short is padded, and pays for layers that it does not have.
class Pool {
 public:
  Pool(const torch::Stage& stage, const Settings& settings);

  /// Zero for a model that has no cache.
  [[nodiscard]] Bytes block_size() const { return block_size_; }
  [[nodiscard]] Tokens block_tokens() const { return block_; }
  [[nodiscard]] bool has_state() const;

  [[nodiscard]] std::uint64_t blocks_for(Tokens context) const;

  /// What `blocks` hold at once, in requests of `context` where the layers are not all alike.
  [[nodiscard]] Tokens tokens_in(std::uint64_t blocks, Tokens context) const;

 private:
  struct Kind {
    Bytes token_size;  ///< Zero for a recurrent state.
    std::optional<Tokens> window;
    std::uint64_t layers = 0;
  };

  void count_layer(Bytes token_size, std::optional<Tokens> window);

  const Settings& settings_;
  std::vector<Kind> kinds_;
  std::uint64_t group_size_ = 1;
  Tokens block_;
  Bytes page_;  ///< One layer's part of a block.
  Bytes block_size_;
};

}  // namespace oomless::engine::vllm
