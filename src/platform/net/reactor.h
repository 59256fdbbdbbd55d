#pragma once

// The inside of the loop, shared by this folder's sources only.

#include <coroutine>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/thread_pool.hpp>

#include "platform/net/loop.h"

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
  bool is_woken = false;
};

/// What is known of one descriptor, and who waits for it.
struct Readiness {
  bool may_read = true;  ///< False from when its input is seen to be empty until more arrives.
  bool has_ended = false;
  std::shared_ptr<Waiter::State> reader;
  std::shared_ptr<Waiter::State> writer;
};

struct Loop::State {
  State();
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  /// Until the descriptor is closed, and its place in `watched` is cleared.
  void watch(int fd, Readiness& readiness);

  /// Asio has signals and name look-ups, and is polled with each sweep. Its wait for a socket costs
  /// a system call each time, so sockets are in an edge-triggered set of their own.
  boost::asio::io_context context{1};
  int sockets;
  std::vector<Readiness*> watched;  ///< By descriptor.

  std::optional<boost::asio::thread_pool> worker;  ///< For `offload`, from its first use.
  std::list<boost::asio::signal_set> signal_sets;
  std::list<Waiter::State*> waiters;
  std::vector<std::shared_ptr<Waiter::State>> woken;
  std::vector<std::shared_ptr<Waiter::State>>
      resuming;  ///< The last of those. Swapping keeps their memory.
  std::list<std::coroutine_handle<>> tasks;

  Instant now = Clock::now();
  Instant alarm = Instant::max();  ///< It brings a sweep forward.
  bool is_stopped = false;
};

}  // namespace oomless::net
