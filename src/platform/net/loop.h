#pragma once

#include <coroutine>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "base/units.h"
#include "platform/net/fault.h"
#include "platform/net/task.h"

namespace oomless::net {

/// The event loop: one thread, on which every task and callback runs.
class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  /// Runs `task` up to its first wait, and keeps it until it ends.
  void spawn(Task<> task);

  /// Calls `handler` from the loop each time that one of `signals` arrives.
  void on_signals(std::initializer_list<int> signals, std::function<void(int)> handler);

  /// Runs until `stop`, and then destroys the tasks that are still waiting.
  void run();
  void stop();

  /// When the loop last woke. It is good enough for a timeout, and cheaper than the clock.
  [[nodiscard]] Instant now() const;

  /// Has one deadline met to the millisecond. It replaces the last alarm.
  void set_alarm(Instant deadline);

  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

/// Where one task sleeps. Sockets and other tasks wake it; it may also wake for no reason, so the
/// task checks again for whatever it waits for.
///
/// Deadlines are swept by one timer for the whole loop, and are up to 50 ms late.
class Waiter {
 public:
  struct State;

  class [[nodiscard]] Sleep {
   public:
    explicit Sleep(State& state, Instant deadline) : state_(state), deadline_(deadline) {}
    bool await_ready();
    void await_suspend(std::coroutine_handle<> task);
    Io<> await_resume() { return result_; }

   private:
    State& state_;
    Instant deadline_;
    Io<> result_;
  };

  struct [[nodiscard]] Step : std::suspend_always {
    Waiter& waiter;
    void await_suspend(std::coroutine_handle<> task) const;
  };

  explicit Waiter(Loop& loop);
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter();

  /// Sleeps until woken or until `deadline`. It fails, without sleeping, if the deadline has
  /// already passed or the interruption holds.
  Sleep sleep(Instant deadline) { return Sleep(*state_, deadline); }

  /// Sleeps until `end`, however often it is woken, unless interrupted.
  Task<> pause_until(Instant end);
  Task<> pause(Duration duration) { return pause_until(Clock::now() + duration); }

  /// Lets the other tasks that are ready run first, and is not interrupted. Tasks do so between a
  /// system call and their own work: each then runs many times in a row, from warm caches.
  Step yield() { return {{}, *this}; }

  /// Resumes the task from the loop, soon.
  void wake();

  /// While `condition` holds, `sleep` fails with `Fault::interrupted`. An empty one never holds.
  void interrupt_when(std::function<bool()> condition);

  [[nodiscard]] Loop& loop() const;
  [[nodiscard]] const std::shared_ptr<State>& state() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

/// The numeric addresses of `host`, or none. A name is looked up off the loop's thread.
Task<std::vector<std::string>> resolve(Waiter& waiter, std::string host, Instant deadline);

}  // namespace oomless::net
