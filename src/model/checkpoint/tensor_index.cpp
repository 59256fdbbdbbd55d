#include "model/checkpoint/tensor_index.h"

#include <algorithm>

#include "base/text.h"

namespace oomless::model {
namespace {

/// By length first, which settles most comparisons without a look at the text.
constexpr auto is_before = [](std::string_view a, std::string_view b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
};

}  // namespace

TensorIndex::TensorIndex(const std::vector<Tensor>& tensors) : entries_(max_layers + 1) {
  constexpr std::string_view block = "blk.";
  constexpr std::string_view weight = ".weight";
  for (const Tensor& tensor : tensors) {
    std::string_view role = tensor.name;
    if (role.starts_with("enc.") || role.starts_with("dec.")) role.remove_prefix(4);
    std::optional<std::size_t> layer;
    if (const auto dot = role.find('.', block.size());
        role.starts_with(block) && dot < role.size()) {
      layer = parse_number<std::size_t>(role.substr(block.size(), dot - block.size()));
      if (layer >= max_layers) layer.reset();
      if (layer) role.remove_prefix(dot + 1);
    }
    if (role.ends_with(weight)) role.remove_suffix(weight.size());
    entries_.at(layer ? *layer + 1 : 0).push_back({std::string(role), layers_.size()});
    layers_.push_back(layer);
  }
  for (auto& entries : entries_) std::ranges::stable_sort(entries, is_before, &Entry::role);
}

std::optional<std::size_t> TensorIndex::find(std::optional<std::size_t> layer,
                                             std::string_view role) const {
  const std::vector<Entry>& entries = entries_.at(layer ? *layer + 1 : 0);
  const auto found = std::ranges::lower_bound(entries, role, is_before, &Entry::role);
  if (found == entries.end() || found->role != role) return std::nullopt;
  return found->position;
}

}  // namespace oomless::model
