#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <optional>
#include <utility>

#include "base/units.h"
#include "platform/net/sha256.h"

namespace oomless::gateway {

/// A hash of all that decides a size: of a conversation and its settings, or of an image.
using PromptKey = net::Sha256::Digest;

/// The sizes of an engine's latest conversations and images. It holds none of their content.
class PromptSizeCache {
 public:
  static constexpr std::size_t max_entries = 4096;

  [[nodiscard]] std::optional<Tokens> find(const PromptKey& key) const;

  /// When the cache is full, the entry that was written longest ago makes room.
  void insert(const PromptKey& key, Tokens size);
  void clear();

 private:
  using Entries = std::list<std::pair<PromptKey, Tokens>>;
  Entries by_age_;  ///< The oldest first.
  std::map<PromptKey, Entries::iterator> index_;
};

}  // namespace oomless::gateway
