#pragma once

#include <functional>
#include <list>

#include "gateway/options.h"
#include "platform/net/loop.h"

namespace oomless::gateway {

/// The open connections. Idle ones are evicted to make room for new ones, the oldest first.
struct ConnectionTable {
  struct Entry {
    net::Waiter& waiter;
    bool is_evicted = false;
  };

  void evict_oldest_idle() {
    idle.front()->is_evicted = true;
    idle.front()->waiter.wake();
    evicted.splice(evicted.end(), idle, idle.begin());
  }

  std::size_t limit = 0;
  std::list<Entry*> idle;
  std::list<Entry*> busy;
  std::list<Entry*> evicted;
};

/// A connection's entry in the table, for as long as it is open.
class ConnectionHandle {
 public:
  ConnectionHandle(ConnectionTable& table, net::Waiter& waiter)
      : table_(table),
        entry_{waiter},
        list_(&table.busy),
        place_(list_->insert(list_->end(), &entry_)) {}
  ConnectionHandle(const ConnectionHandle&) = delete;
  ConnectionHandle& operator=(const ConnectionHandle&) = delete;
  ~ConnectionHandle() { list().erase(place_); }

  void set_idle(bool is_idle) {
    std::list<ConnectionTable::Entry*>& next = is_idle ? table_.idle : table_.busy;
    next.splice(next.end(), list(), place_);
    list_ = &next;
    entry_.is_evicted = false;
    entry_.waiter.interrupt_when(is_idle ? [this] { return entry_.is_evicted; }
                                         : std::function<bool()>());
    if (table_.idle.size() > max_idle_connections) table_.evict_oldest_idle();
  }

 private:
  [[nodiscard]] std::list<ConnectionTable::Entry*>& list() const {
    return entry_.is_evicted ? table_.evicted : *list_;
  }

  ConnectionTable& table_;
  ConnectionTable::Entry entry_;
  std::list<ConnectionTable::Entry*>* list_;
  std::list<ConnectionTable::Entry*>::iterator place_;
};

}  // namespace oomless::gateway
