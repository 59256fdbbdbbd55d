#pragma once

// The inside of the loop, shared by this folder's sources only.

#include <coroutine>
#include <functional>
#include <list>
#include <memory>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "net/loop.h"

namespace oomless::net {

struct Waiter::State : std::enable_shared_from_this<Waiter::State> {
  explicit State(Loop& owner) : loop(owner) {}

  /// Runs the task now, if it sleeps. Only the loop's own callbacks call this.
  void resume() {
    if (task) std::exchange(task, {}).resume();
  }

  Loop& loop;
  std::coroutine_handle<> task;
  Instant deadline;
  std::function<bool()> interrupted;
  std::list<State*>::iterator place;
  bool wake_posted = false;
};

struct Loop::State {
  boost::asio::io_context context{1};
  boost::asio::steady_timer sweeper{context};
  std::list<boost::asio::signal_set> signal_sets;
  std::list<Waiter::State*> waiters;
  std::list<std::coroutine_handle<>> tasks;
};

}  // namespace oomless::net
