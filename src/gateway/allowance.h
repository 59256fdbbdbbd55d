#pragma once

#include <cstdint>
#include <list>

#include "platform/net/loop.h"

namespace oomless::gateway {

/// A bound on something that tasks hold at once, such as bytes or turns. It outlives its shares.
class Allowance {
 public:
  explicit Allowance(std::uint64_t limit) : limit_(limit) {}

  [[nodiscard]] std::uint64_t used() const { return used_; }

  /// One task's part, which starts empty and returns when the share is destroyed.
  class Share {
   public:
    explicit Share(Allowance& allowance) : allowance_(allowance) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    /// False, and no change, where that would exceed the limit.
    [[nodiscard]] bool resize(std::uint64_t amount);

    /// Waits, behind those who came first, until the share can be `amount`.
    net::Task<net::Io<>> wait_for(std::uint64_t amount, net::Waiter& waiter, Instant deadline);

   private:
    void leave_line();

    Allowance& allowance_;
    std::uint64_t amount_ = 0;
    net::Waiter* in_line_ = nullptr;
  };

 private:
  void wake_first() const;

  std::uint64_t limit_;
  std::uint64_t used_ = 0;
  std::list<net::Waiter*> line_;
};

}  // namespace oomless::gateway
