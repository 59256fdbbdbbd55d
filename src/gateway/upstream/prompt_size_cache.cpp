#include "gateway/upstream/prompt_size_cache.h"

namespace oomless::gateway {

std::optional<Tokens> PromptSizeCache::find(const PromptKey& key) const {
  const auto found = index_.find(key);
  return found == index_.end() ? std::nullopt : std::optional(found->second->second);
}

void PromptSizeCache::insert(const PromptKey& key, Tokens size) {
  const auto [place, is_new] = index_.try_emplace(key);
  if (!is_new) by_age_.erase(place->second);
  place->second = by_age_.emplace(by_age_.end(), key, size);
  if (by_age_.size() <= max_entries) return;
  index_.erase(by_age_.front().first);
  by_age_.pop_front();
}

void PromptSizeCache::clear() {
  index_.clear();
  by_age_.clear();
}

}  // namespace oomless::gateway
