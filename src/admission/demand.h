#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/units.h"

namespace oomless::admission {

using RequestId = std::uint64_t;
using SlotId = std::uint32_t;

/// Up to here a prompt counts as a chat: it is read within one micro-batch.
inline constexpr Tokens short_prompt{512};

/// What an engine can hold at once.
struct Capacity {
  Tokens pool;              ///< KV cells, over all requests.
  std::uint32_t slots = 1;  ///< Sequences.

  /// A finished request leaves its cells in its slot, where they take room from the shared pool
  /// until the slot's next request begins its prefill. Requests can then be sent to a chosen slot.
  bool slots_keep_cells = false;

  /// When no other prompt is waiting or being read, a new one begins in the engine's next step.
  bool lone_prompt_starts_at_once = false;

  /// With each new request, it moves the idle slots to its prompt cache in RAM. Empty: not known.
  std::optional<bool> saves_idle_slots;

  /// The most that a slot may hold before the first request: zero for an engine just started.
  Tokens left_over;

  Bytes scratch = Bytes::max();  ///< Host RAM for what requests take outside the pool.

  bool operator==(const Capacity&) const = default;
};

/// What makes it safe to reserve less than a request may come to need.
enum class Growth {
  none,
  leased,     ///< The engine is told to stop at the reservation, and the request is then continued.
  evictable,  ///< The engine itself preempts requests when its pool is full.
};

/// What one request asks for.
struct Demand {
  Tokens prompt;
  Tokens need;  ///< The prompt and all of the output.
  std::uint32_t sequences = 1;

  std::optional<SlotId> slot;    ///< The client names its slot.
  bool one_slot_only = false;    ///< A list of prompts, which run one after another in one slot.
  bool probably_cached = false;  ///< The engine finds a cached prompt only if it picks the slot.
  bool is_later_turn = false;    ///< Of a conversation, so that most of it has been read before.
  bool batches_alone = false;    ///< The engine cannot read this prompt beside other requests.
  bool has_media = false;        ///< The engine evicts idle slots for text, but not for an image.
  bool can_be_pinned = true;     ///< Its route lets a request name a slot.

  Growth growth = Growth::none;
  Tokens least_lease;  ///< Where a cut wastes work, a shorter lease is not worth starting with.
  bool may_fail_if_cut = false;  ///< It gets the longest lease that leaves room for another.
  Tokens written;  ///< The output so far of a request that is continued. It is part of `prompt`.
  Bytes scratch;
  bool reports_first_token = false;
  bool reports_each_token = false;
};

/// What orders a request in the queue.
struct SchedulingHints {
  int priority = 0;  ///< The higher goes first.
  std::uint64_t tenant = 0;
  std::optional<Duration> max_wait;  ///< Within the queue's own timeout.
};

/// Where an admitted request runs.
struct Placement {
  std::optional<SlotId> slot;          ///< Empty: the engine picks.
  std::vector<SlotId> slots_to_clear;  ///< Slots to empty before the request is sent.
  Tokens reserved;                     ///< Less than the need only where that has a way to grow.
};

/// How far a running request has come, as the engine reports it.
enum class Progress {
  sent,        ///< Its slot may still hold the cells of an earlier request.
  prefilling,  ///< Those cells are gone.
  decoding,
};

}  // namespace oomless::admission
