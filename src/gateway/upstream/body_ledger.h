#pragma once

#include <list>

#include "base/units.h"
#include "platform/net/loop.h"

namespace oomless::gateway {

/// The account of the host RAM that request bodies take in one engine. It outlives its charges.
///
/// Large bodies take their turns in order. So do small ones, but these have a reserve of their own,
/// and never wait for a large one.
class BodyLedger {
 public:
  struct Demand {
    Bytes cost;
    Bytes allowance;  ///< For all bodies together.

    /// The most that one body can be charged.
    [[nodiscard]] Bytes largest() const;
  };

  /// One request's share. It starts empty, and is given back when it is destroyed.
  class Charge {
   public:
    Charge(BodyLedger& ledger, Demand demand) : ledger_(ledger), demand_(demand) {}

    /// Of one that is not waiting.
    Charge(Charge&& other) noexcept;
    Charge& operator=(Charge&&) = delete;
    ~Charge() { release(); }

    /// Takes the cost and `extra`, in place of what it holds. Where that has to wait it holds
    /// nothing, and `waiter` is woken when another try may succeed. A request that `is_admitted`
    /// goes first, since it holds a part of the KV pool meanwhile.
    [[nodiscard]] bool try_take(net::Waiter& waiter, Bytes extra = {}, bool is_admitted = false);

    /// Gives up its share, or its place in line.
    void release();

   private:
    BodyLedger& ledger_;
    Demand demand_;
    Bytes held_;
    net::Waiter* queued_ = nullptr;
    bool is_large_ = false;
  };

  [[nodiscard]] Bytes used() const { return small_.used + large_.used; }
  [[nodiscard]] std::size_t waiting() const { return small_.queue.size() + large_.queue.size(); }

 private:
  struct Lane {
    Bytes used;
    std::list<net::Waiter*> queue;
  };

  [[nodiscard]] Lane& lane(bool is_large) { return is_large ? large_ : small_; }

  Lane small_;
  Lane large_;
};

}  // namespace oomless::gateway
