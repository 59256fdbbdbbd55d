#include "gateway/allowance.h"

namespace oomless::gateway {

Allowance::Share::~Share() {
  allowance_.used_ -= amount_;
  leave_line();
}

bool Allowance::Share::resize(std::uint64_t amount) {
  const std::uint64_t others = allowance_.used_ - amount_;
  if (amount > allowance_.limit_ - others) return false;
  allowance_.used_ = others + amount;
  if (amount < amount_) allowance_.wake_first();
  amount_ = amount;
  return true;
}

net::Task<net::Io<>> Allowance::Share::wait_for(std::uint64_t amount, net::Waiter& waiter,
                                                Instant deadline) {
  in_line_ = &waiter;
  allowance_.line_.push_back(in_line_);
  net::Io<> waited;
  while (waited && (allowance_.line_.front() != in_line_ || !resize(amount))) {
    waited = co_await waiter.sleep(deadline);
  }
  leave_line();
  co_return waited;
}

void Allowance::Share::leave_line() {
  if (in_line_ != nullptr) allowance_.line_.remove(in_line_);
  in_line_ = nullptr;
  allowance_.wake_first();
}

void Allowance::wake_first() const {
  if (!line_.empty()) line_.front()->wake();
}

}  // namespace oomless::gateway
