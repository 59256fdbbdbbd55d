#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <optional>
#include <utility>

#include "base/units.h"
#include "platform/net/sha256.h"

namespace oomless::gateway {

/// A hash of a conversation, and of every other member of its request that a template may read.
using ConversationKey = net::Sha256::Digest;

/// The exact prompt sizes of an engine's latest conversations. It holds none of their text.
class PromptSizeCache {
 public:
  static constexpr std::size_t max_entries = 4096;

  [[nodiscard]] std::optional<Tokens> find(const ConversationKey& key) const;

  /// When the cache is full, the entry that was written longest ago makes room.
  void insert(const ConversationKey& key, Tokens size);
  void clear();

 private:
  using Entries = std::list<std::pair<ConversationKey, Tokens>>;
  Entries by_age_;  ///< The oldest first.
  std::map<ConversationKey, Entries::iterator> index_;
};

}  // namespace oomless::gateway
