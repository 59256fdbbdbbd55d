#pragma once

#include <map>
#include <optional>
#include <vector>

#include "admission/demand.h"

namespace oomless::admission {

/// Cells and slots, summed over some requests.
struct Usage {
  Tokens cells;
  std::uint64_t slots = 0;
  Bytes scratch;

  void add(const Demand& demand) {
    cells += demand.need;
    slots += demand.sequences;
    scratch += demand.scratch;
  }
};

/// The account of one engine's KV pool: what is reserved, and what earlier requests left behind.
/// It decides whether a request is safe to start now, and in which slot, but not the order.
class Ledger {
 public:
  explicit Ledger(const Capacity& capacity = {}) { reset(capacity); }

  /// Takes over a new or restarted engine. Requests still on the books keep their reservations.
  void reset(const Capacity& capacity);

  /// Where `demand` can start now without putting any request at risk.
  [[nodiscard]] std::optional<Placement> place(const Demand& demand, bool others_wait) const;

  void reserve(RequestId id, const Demand& demand, const Placement& placement);
  void note_progress(RequestId id, Progress progress);
  void note_slots_cleared(RequestId id);

  /// For a request that has outgrown its reservation, in an engine that allows it.
  void grow(RequestId id, Tokens need);

  /// `left` is the number of cells that stay in the slot, where the engine has said so.
  void release(RequestId id, std::optional<Tokens> left);

  /// Whether `demand` fits beside `usage`, leaving left-over cells aside.
  [[nodiscard]] bool has_room(const Usage& usage, const Demand& demand) const;

  /// The reservations of the requests from `first` on.
  [[nodiscard]] Usage reserved(RequestId first) const;
  [[nodiscard]] const Usage& reserved() const { return reserved_; }

  /// The most cells that the running requests can hold, left-over ones included.
  [[nodiscard]] Tokens charged() const;

  /// The cells that a lease for `demand` can count on.
  [[nodiscard]] Tokens free_for(const Demand& demand) const;

  [[nodiscard]] std::size_t running() const { return entries_.size(); }
  [[nodiscard]] const Capacity& capacity() const { return capacity_; }

 private:
  struct Entry {
    Demand demand;
    Placement placement;
    Progress progress = Progress::sent;
  };
  struct Slot {
    Tokens left_over;  ///< An upper bound.
    Tokens unsaved;    ///< Its prompt, until the engine has copied that to RAM.
  };

  [[nodiscard]] Tokens charge(const Entry& entry) const;
  [[nodiscard]] Tokens stale_cells(const Entry& entry) const;
  [[nodiscard]] Tokens largest_left_overs(std::size_t count) const;
  [[nodiscard]] bool is_safe(const Demand& demand, std::optional<SlotId> slot) const;
  [[nodiscard]] Tokens idle_cells_in_the_way(const Demand& demand, std::optional<SlotId> own) const;
  [[nodiscard]] bool will_soon_only_decode() const;
  [[nodiscard]] bool may_come_back(const Slot& slot) const;
  [[nodiscard]] bool is_taken(SlotId slot) const;
  [[nodiscard]] bool slots_are_known() const;
  [[nodiscard]] std::vector<SlotId> free_slots_by_preference(const Demand& demand) const;
  [[nodiscard]] std::optional<Placement> place_in_shared_pool(const Demand& demand) const;
  [[nodiscard]] bool is_worth_clearing(const Demand& demand, bool others_wait) const;
  [[nodiscard]] std::vector<SlotId> used_slots() const;

  Capacity capacity_;
  std::map<RequestId, Entry> entries_;
  Usage reserved_;
  std::vector<Slot> slots_;
  std::uint32_t expected_turns_ = 0;  ///< Above zero while clients hold conversations.
  Tokens largest_cached_;  ///< The most cells that any entry of the engine's prompt cache has.
};

}  // namespace oomless::admission
