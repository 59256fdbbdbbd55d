#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/gguf/gguf.h"

namespace oomless::model {

/// A GGUF's tensors by layer and by role. The role of `blk.3.attn_q.weight` is `attn_q`.
class TensorIndex {
 public:
  explicit TensorIndex(const std::vector<Tensor>& tensors);

  /// Of the tensor at `position` in the file's list.
  [[nodiscard]] std::optional<std::size_t> layer_of(std::size_t position) const {
    return layers_.at(position);
  }

  /// The position of a tensor. Without a layer, of one that belongs to none.
  [[nodiscard]] std::optional<std::size_t> find(std::optional<std::size_t> layer,
                                                std::string_view role) const;

 private:
  struct Entry {
    std::string role;
    std::size_t position;
  };
  std::vector<std::optional<std::size_t>> layers_;
  std::vector<std::vector<Entry>> entries_;  ///< Those of no layer, and then each layer's.
};

}  // namespace oomless::model
