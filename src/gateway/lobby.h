#pragma once

#include <list>

#include "gateway/options.h"
#include "platform/net/loop.h"

namespace oomless::gateway {

/// The open connections. Those that are between requests make way for new ones, the oldest first.
struct Lobby {
  struct Guest {
    net::Waiter& waiter;
    bool is_dismissed = false;
  };

  void dismiss_oldest() {
    idle.front()->is_dismissed = true;
    idle.front()->waiter.wake();
    dismissed.splice(dismissed.end(), idle, idle.begin());
  }

  std::size_t limit = 0;
  std::list<Guest*> idle;
  std::list<Guest*> busy;
  std::list<Guest*> dismissed;
};

/// A connection's place in the lobby.
class Seat {
 public:
  Seat(Lobby& lobby, net::Waiter& waiter)
      : lobby_(lobby),
        guest_{waiter},
        list_(&lobby.busy),
        place_(list_->insert(list_->end(), &guest_)) {}
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;
  ~Seat() { list().erase(place_); }

  void set_idle(bool is_idle) {
    std::list<Lobby::Guest*>& next = is_idle ? lobby_.idle : lobby_.busy;
    next.splice(next.end(), list(), place_);
    list_ = &next;
    guest_.is_dismissed = false;
    guest_.waiter.interrupt_when(is_idle ? [this] { return guest_.is_dismissed; }
                                         : std::function<bool()>());
    if (lobby_.idle.size() > max_idle_connections) lobby_.dismiss_oldest();
  }

 private:
  [[nodiscard]] std::list<Lobby::Guest*>& list() const {
    return guest_.is_dismissed ? lobby_.dismissed : *list_;
  }

  Lobby& lobby_;
  Lobby::Guest guest_;
  std::list<Lobby::Guest*>* list_;
  std::list<Lobby::Guest*>::iterator place_;
};

}  // namespace oomless::gateway
