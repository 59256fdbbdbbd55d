#include "admission/ledger.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/error.h"

namespace oomless::admission {
namespace {

/// The engine restores a cached prompt only if a quarter of it matches the new one.
constexpr std::uint64_t cached_cells_per_prompt_token = 4;

/// A shorter prompt than this is mostly the template's, and is read again in no time.
constexpr Tokens least_worth_saving{32};

/// For so many requests after a conversation's later turn, any prompt may come back.
constexpr std::uint32_t conversation_memory = 64;

/// What the request that clears a slot leaves in it.
constexpr Tokens cleared_slot_cells{1};

}  // namespace

void Ledger::reset(const Capacity& capacity) {
  capacity_ = capacity;
  slots_.assign(capacity.slots_keep_cells ? capacity.slots : 0, Slot{capacity.left_over});
  largest_cached_ = capacity.left_over;
  for (auto& [id, entry] : entries_) {
    if (entry.placement.slot >= slots_.size()) entry.placement.slot.reset();
    std::erase_if(entry.placement.slots_to_clear,
                  [&](SlotId slot) { return slot >= slots_.size(); });
  }
}

std::optional<Placement> Ledger::place(const Demand& demand, bool others_wait) const {
  if (!has_room(reserved(), demand)) return std::nullopt;
  if (!capacity_.slots_keep_cells) return Placement{};
  std::optional<Placement> placement = place_in_shared_pool(demand);
  if (!entries_.empty()) return placement;
  // Nothing runs, so only left-over cells can be in the way, and waiting would not remove them.
  if (!placement) return Placement{.slots_to_clear = used_slots()};
  if (is_worth_clearing(demand, others_wait)) placement->slots_to_clear = used_slots();
  return placement;
}

/// Where newcomers are charged for their slots' old cells, slots that may be full would let only
/// one request run at a time. Clearing ends that, but loses the prompts that are not yet saved.
bool Ledger::is_worth_clearing(const Demand& demand, bool others_wait) const {
  const Tokens half = capacity_.pool / 2;
  if (capacity_.lone_prompt_starts_at_once || demand.slot || largest_left_overs(1) <= half)
    return false;
  return (others_wait && demand.prompt <= half) ||
         std::ranges::none_of(slots_, [&](const Slot& slot) { return may_come_back(slot); });
}

std::optional<Placement> Ledger::place_in_shared_pool(const Demand& demand) const {
  if (demand.slot) {
    const SlotId slot = *demand.slot % capacity_.slots;
    if (!slots_are_known() || is_taken(slot) || !is_safe(demand, slot)) return std::nullopt;
    return Placement{slot};
  }
  const bool may_pin = demand.can_be_pinned && demand.sequences == 1 && slots_are_known();
  const std::vector<SlotId> free =
      may_pin ? free_slots_by_preference(demand) : std::vector<SlotId>{};
  // A pinned request skips the engine's prompt cache: it neither finds an old prompt there, nor
  // saves the one that it overwrites.
  const bool cache_matters =
      demand.probably_cached || free.empty() || may_come_back(slots_[free.front()]);
  if (cache_matters && !demand.one_slot_only && is_safe(demand, std::nullopt)) return Placement{};
  if (demand.is_later_turn && will_soon_only_decode()) return std::nullopt;
  for (const SlotId slot : free) {
    if (is_safe(demand, slot)) return Placement{slot};
  }
  return std::nullopt;
}

bool Ledger::may_come_back(const Slot& slot) const {
  return slot.unsaved > (expected_turns_ > 0 ? least_worth_saving : short_prompt);
}

/// Any slot is safe from then on, so that wait costs less than reading a history again.
bool Ledger::will_soon_only_decode() const {
  bool is_reading = false;
  for (const auto& [id, entry] : entries_) {
    if (entry.demand.batches_alone || entry.demand.one_slot_only) return false;
    if (entry.progress == Progress::decoding) continue;
    if (!entry.demand.reports_first_token) return false;
    is_reading = true;
  }
  return is_reading && capacity_.lone_prompt_starts_at_once;
}

std::vector<SlotId> Ledger::used_slots() const {
  std::vector<SlotId> used;
  for (SlotId slot = 0; slot < slots_.size(); ++slot) {
    if (slots_[slot].left_over > cleared_slot_cells) used.push_back(slot);
  }
  return used;
}

std::vector<SlotId> Ledger::free_slots_by_preference(const Demand& demand) const {
  std::vector<SlotId> free;
  for (SlotId slot = 0; slot < slots_.size(); ++slot) {
    if (!is_taken(slot)) free.push_back(slot);
  }
  // The engine reads prompts in slot order, so a chat in a low slot overtakes a document.
  if (demand.prompt > short_prompt) std::reverse(free.begin(), free.end());
  std::stable_partition(free.begin(), free.end(),
                        [&](SlotId s) { return slots_[s].unsaved <= least_worth_saving; });
  return free;
}

bool Ledger::is_safe(const Demand& demand, std::optional<SlotId> slot) const {
  Entry entry{demand, Placement{slot}};
  const auto only_decodes = [](const auto& other) {
    return other.second.progress == Progress::decoding && !other.second.demand.batches_alone;
  };
  const bool starts_at_once = capacity_.lone_prompt_starts_at_once && !demand.batches_alone &&
                              std::all_of(entries_.begin(), entries_.end(), only_decodes);
  // Such a request drops its slot's old cells before the engine places any new ones.
  if (starts_at_once || entries_.empty()) entry.progress = Progress::prefilling;
  return charged() + charge(entry) + idle_cells_in_the_way(demand, slot) <= capacity_.pool;
}

Tokens Ledger::idle_cells_in_the_way(const Demand& demand, std::optional<SlotId> own) const {
  const auto reads_media = [](const auto& other) {
    return other.second.demand.has_media && other.second.progress != Progress::decoding;
  };
  if (capacity_.saves_idle_slots == true) return {};
  if (!demand.has_media && std::ranges::none_of(entries_, reads_media)) return {};
  Tokens cells;
  for (SlotId slot = 0; slot < slots_.size(); ++slot) {
    if (slot != own && !is_taken(slot)) cells += slots_[slot].left_over;
  }
  return cells;
}

Tokens Ledger::charge(const Entry& entry) const {
  const Demand& demand = entry.demand;
  if (!capacity_.slots_keep_cells || entry.progress == Progress::decoding) return demand.need;
  if (!entry.placement.slots_to_clear.empty()) return capacity_.pool;
  const Tokens first = entry.progress == Progress::sent
                           ? std::max(demand.prompt, stale_cells(entry))
                           : demand.prompt;
  // The slots of further choices keep their old cells until the first has read the prompt.
  return std::max(demand.need, first + largest_left_overs(demand.sequences - 1));
}

Tokens Ledger::stale_cells(const Entry& entry) const {
  if (entry.placement.slot) return slots_[*entry.placement.slot].left_over;
  const Tokens restorable = entry.demand.prompt * cached_cells_per_prompt_token;
  return std::max(largest_left_overs(1), std::min(largest_cached_, restorable));
}

Tokens Ledger::largest_left_overs(std::size_t count) const {
  if (count == 0) return {};
  std::vector<Tokens> sizes;
  sizes.reserve(slots_.size());
  for (const Slot& slot : slots_) sizes.push_back(slot.left_over);
  std::sort(sizes.begin(), sizes.end(), std::greater<>());
  sizes.resize(std::min(count, sizes.size()));
  return std::accumulate(sizes.begin(), sizes.end(), Tokens{});
}

bool Ledger::is_taken(SlotId slot) const {
  return std::any_of(entries_.begin(), entries_.end(),
                     [&](const auto& entry) { return entry.second.placement.slot == slot; });
}

bool Ledger::slots_are_known() const {
  return std::all_of(entries_.begin(), entries_.end(), [](const auto& entry) {
    return entry.second.placement.slot && entry.second.demand.sequences == 1;
  });
}

void Ledger::reserve(RequestId id, const Demand& demand, const Placement& placement) {
  const bool is_new = entries_.emplace(id, Entry{demand, placement}).second;
  require(is_new, "a request is admitted once");
  reserved_.add(demand);
  expected_turns_ = demand.is_later_turn && demand.written == Tokens{}
                        ? conversation_memory
                        : std::max(expected_turns_, 1U) - 1;
  if (capacity_.saves_idle_slots == false) return;
  for (Slot& slot : slots_) slot.unsaved = {};
}

void Ledger::note_progress(RequestId id, Progress progress) {
  Entry& entry = entries_.at(id);
  // Each further prompt of a list starts over, at a time that the engine does not announce.
  if (entry.demand.one_slot_only) progress = std::min(progress, Progress::prefilling);
  entry.progress = std::max(entry.progress, progress);
}

void Ledger::note_slots_cleared(RequestId id) {
  std::vector<SlotId>& slots_to_clear = entries_.at(id).placement.slots_to_clear;
  for (const SlotId slot : slots_to_clear) slots_[slot].left_over = cleared_slot_cells;
  slots_to_clear.clear();
}

void Ledger::grow(RequestId id, Tokens need) {
  Tokens& held = entries_.at(id).demand.need;
  reserved_.cells += need - held;
  held = std::max(held, need);
}

void Ledger::release(RequestId id, std::optional<Tokens> left) {
  const Entry entry = std::move(entries_.at(id));
  entries_.erase(id);
  reserved_ = {reserved_.cells - entry.demand.need, reserved_.slots - entry.demand.sequences,
               reserved_.scratch - entry.demand.scratch};
  const Tokens cells = left.value_or(entry.demand.need);
  largest_cached_ = std::max(largest_cached_, cells);
  // A request that never began leaves its slot as it found it.
  const Tokens untouched = entry.progress == Progress::sent ? stale_cells(entry) : Tokens{};
  const Slot after{std::max(cells, untouched), entry.demand.prompt};
  if (entry.placement.slot) {
    slots_[*entry.placement.slot] = after;
    return;
  }
  for (Slot& slot : slots_) {
    slot = {std::max(slot.left_over, after.left_over), std::max(slot.unsaved, after.unsaved)};
  }
}

bool Ledger::has_room(const Usage& usage, const Demand& demand) const {
  return usage.cells + demand.need <= capacity_.pool &&
         usage.slots + demand.sequences <= capacity_.slots &&
         usage.scratch + demand.scratch <= capacity_.scratch;
}

Usage Ledger::reserved(RequestId first) const {
  Usage usage;
  for (auto entry = entries_.lower_bound(first); entry != entries_.end(); ++entry) {
    usage.add(entry->second.demand);
  }
  return usage;
}

Tokens Ledger::free_for(const Demand& demand) const {
  // Where nothing runs, the slots can be cleared.
  const Tokens idle = entries_.empty() ? Tokens{} : idle_cells_in_the_way(demand, std::nullopt);
  return capacity_.pool - charged() - idle;
}

Tokens Ledger::charged() const {
  Tokens sum;
  for (const auto& [id, entry] : entries_) sum += charge(entry);
  return sum;
}

}  // namespace oomless::admission
