#pragma once

#include <cstdint>
#include <list>

#include "platform/net/loop.h"

namespace oomless::gateway {

/// A counting semaphore with a FIFO queue, for bytes or for calls. It outlives its permits.
class Semaphore {
 public:
  explicit Semaphore(std::uint64_t limit) : limit_(limit) {}

  [[nodiscard]] std::uint64_t used() const { return used_; }

  /// One task's units. It starts empty, and returns them when it is destroyed.
  class Permit {
   public:
    explicit Permit(Semaphore& semaphore) : semaphore_(semaphore) {}
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit();

    /// False, and no change, where that would exceed the limit.
    [[nodiscard]] bool resize(std::uint64_t amount);

    /// Waits, behind those who came first, until the permit can hold `amount`.
    net::Task<net::Io<>> acquire(std::uint64_t amount, net::Waiter& waiter, Instant deadline);

   private:
    void leave_queue();

    Semaphore& semaphore_;
    std::uint64_t amount_ = 0;
    net::Waiter* queued_ = nullptr;
  };

 private:
  void wake_first() const;

  std::uint64_t limit_;
  std::uint64_t used_ = 0;
  std::list<net::Waiter*> queue_;
};

}  // namespace oomless::gateway
