#include "gateway/upstream/body_ledger.h"

#include <algorithm>
#include <utility>

#include "engine/protocol/body_cost.h"

namespace oomless::gateway {
namespace {

/// A body is small if the reserve holds this many of it.
constexpr std::uint64_t small_bodies_at_once = 4;

Bytes reserve_in(Bytes allowance) { return std::min(engine::small_body_reserve, allowance / 4); }

}  // namespace

Bytes BodyLedger::Demand::largest() const { return allowance - reserve_in(allowance); }

BodyLedger::Charge::Charge(Charge&& other) noexcept
    : ledger_(other.ledger_),
      demand_(other.demand_),
      held_(std::exchange(other.held_, {})),
      is_large_(other.is_large_) {}

bool BodyLedger::Charge::try_take(net::Waiter& waiter, Bytes extra, bool is_admitted) {
  const Bytes amount = std::min(demand_.cost + extra, demand_.largest());
  const Bytes reserve = reserve_in(demand_.allowance);
  if (queued_ == nullptr) {
    if (held_ == amount) return true;
    release();
    is_large_ = amount > reserve / small_bodies_at_once;
  }
  const Lane& small = ledger_.small_;
  const Lane& large = ledger_.large_;
  Lane& own = ledger_.lane(is_large_);
  const bool has_turn = is_admitted || own.queue.empty() || own.queue.front() == queued_;
  const bool may_borrow = is_admitted || large.queue.empty();
  const bool has_room =
      is_large_ ? large.used + std::max(small.used, reserve) + amount <= demand_.allowance
                : small.used + amount <= reserve ||
                      (may_borrow && ledger_.used() + amount <= demand_.allowance);
  if (has_turn && has_room) {
    release();
    held_ = amount;
    own.used += amount;
    return true;
  }
  if (queued_ == nullptr)
    own.queue.insert(is_admitted ? own.queue.begin() : own.queue.end(), &waiter);
  queued_ = &waiter;
  return false;
}

void BodyLedger::Charge::release() {
  if (queued_ == nullptr && held_ == Bytes{}) return;
  Lane& own = ledger_.lane(is_large_);
  own.used -= std::exchange(held_, {});
  if (queued_ != nullptr) own.queue.erase(std::ranges::find(own.queue, queued_));
  queued_ = nullptr;
  for (const Lane* lane : {&ledger_.small_, &ledger_.large_}) {
    if (!lane->queue.empty()) lane->queue.front()->wake();
  }
}

}  // namespace oomless::gateway
