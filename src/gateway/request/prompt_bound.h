#pragma once

// An upper bound on a prompt's tokens that needs no call to the engine: the exact size of the
// conversation at an earlier turn, plus the most that the messages since then can add.

#include <optional>

#include "engine/protocol/counting.h"
#include "gateway/upstream/prompt_size_cache.h"
#include "protocol/request.h"

namespace oomless::gateway {

/// A larger body is not looked at, since hashing it would hold up the event loop.
inline constexpr Bytes max_bounded_body = mebibytes(4);

/// The earlier turn is looked for among this many of the last messages.
inline constexpr std::size_t max_new_messages = 64;

struct PromptBound {
  /// Under which to remember the prompt's exact size. Empty where no later turn could build on it.
  std::optional<PromptKey> key;

  Tokens known;                  ///< The earlier turn's size, or zero.
  Tokens added = Tokens::max();  ///< The most that the rest takes. `max()`: it has to be counted.

  [[nodiscard]] Tokens total() const { return known + added; }
};

/// Where more than `most_added` would be added, it gives up early, and `added` is `max()`.
[[nodiscard]] PromptBound bound_prompt(const protocol::Request& request,
                                       const engine::TemplateOverhead& overhead,
                                       const PromptSizeCache& earlier, Tokens most_added);

}  // namespace oomless::gateway
