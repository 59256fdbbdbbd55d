#include "gateway/http/semaphore.h"

namespace oomless::gateway {

Semaphore::Permit::~Permit() {
  semaphore_.used_ -= amount_;
  leave_queue();
}

bool Semaphore::Permit::resize(std::uint64_t amount) {
  const std::uint64_t others = semaphore_.used_ - amount_;
  if (amount > semaphore_.limit_ - others) return false;
  semaphore_.used_ = others + amount;
  if (amount < amount_) semaphore_.wake_first();
  amount_ = amount;
  return true;
}

net::Task<net::Io<>> Semaphore::Permit::acquire(std::uint64_t amount, net::Waiter& waiter,
                                                Instant deadline) {
  queued_ = &waiter;
  semaphore_.queue_.push_back(queued_);
  net::Io<> waited;
  while (waited && (semaphore_.queue_.front() != queued_ || !resize(amount))) {
    waited = co_await waiter.sleep(deadline);
  }
  leave_queue();
  co_return waited;
}

void Semaphore::Permit::leave_queue() {
  if (queued_ != nullptr) semaphore_.queue_.remove(queued_);
  queued_ = nullptr;
  semaphore_.wake_first();
}

void Semaphore::wake_first() const {
  if (!queue_.empty()) queue_.front()->wake();
}

}  // namespace oomless::gateway
