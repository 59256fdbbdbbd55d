#include "platform/net/loop.h"

#include <array>
#include <optional>
#include <span>

#include <boost/asio/ip/tcp.hpp>
#include <sys/epoll.h>

#include "base/error.h"
#include "platform/net/block_cache.h"
#include "platform/net/reactor.h"

namespace oomless::net {
namespace {

constexpr auto sweep_interval = std::chrono::milliseconds(50);

/// A coroutine that is on the loop's list from its start to its end.
struct Spawned {
  struct promise_type {  // NOLINT(readability-identifier-naming)
    promise_type(Loop::State& loop, const Task<>& /*task*/)
        : tasks(loop.tasks),
          place(tasks.insert(tasks.end(),
                             std::coroutine_handle<promise_type>::from_promise(*this))) {}
    promise_type(const promise_type&) = delete;
    promise_type& operator=(const promise_type&) = delete;
    ~promise_type() { tasks.erase(place); }

    static Spawned get_return_object() { return {}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::terminate(); }

    std::list<std::coroutine_handle<>>& tasks;
    std::list<std::coroutine_handle<>>::iterator place;
  };
};

Spawned run_to_end(Loop::State& /*loop*/, Task<> task) { co_await task; }

void sweep_deadlines(Loop::State& loop) {
  std::vector<std::shared_ptr<Waiter::State>> due;
  for (Waiter::State* waiter : loop.waiters) {
    if (waiter->task && waiter->deadline <= loop.now) due.push_back(waiter->shared_from_this());
  }
  for (const auto& waiter : due) waiter->resume();
}

void poll_sockets(Loop::State& loop, std::chrono::milliseconds timeout) {
  std::array<epoll_event, 256> events;  // NOLINT(*-member-init): filled next.
  const int count =
      epoll_wait(loop.sockets, events.data(), events.size(), static_cast<int>(timeout.count()));
  loop.now = Clock::now();
  for (const epoll_event& event :
       std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
    // A task that is resumed may close any socket, so each is looked up afresh.
    const auto find = [&] { return loop.watched[static_cast<std::size_t>(event.data.fd)]; };
    const bool has_ended = (event.events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
    if (Readiness* socket = find();
        socket != nullptr && (has_ended || (event.events & EPOLLIN) != 0)) {
      socket->may_read = true;
      socket->has_ended |= has_ended;
      if (const auto reader = std::exchange(socket->reader, {})) reader->resume();
    }
    if (Readiness* socket = find();
        socket != nullptr && (has_ended || (event.events & EPOLLOUT) != 0)) {
      if (const auto writer = std::exchange(socket->writer, {})) writer->resume();
    }
  }
}

void resume_woken(Loop::State& loop) {
  constexpr int rounds_before_sockets = 4;
  for (int round = 0; round < rounds_before_sockets; ++round) {
    loop.resuming.swap(loop.woken);
    for (const std::shared_ptr<Waiter::State>& waiter : loop.resuming) {
      waiter->is_woken = false;
      waiter->resume();
    }
    loop.resuming.clear();
  }
}

void await_signal(boost::asio::signal_set& signals, std::function<void(int)> handler) {
  signals.async_wait(
      [&signals, handler = std::move(handler)](boost::system::error_code cancelled, int signal) {
        if (cancelled) return;
        handler(signal);
        await_signal(signals, handler);
      });
}

void destroy_tasks(Loop::State& loop) {
  while (!loop.tasks.empty()) loop.tasks.back().destroy();
}

}  // namespace

Loop::State::State() : sockets(epoll_create1(EPOLL_CLOEXEC)) {
  require(sockets >= 0, "the loop has a descriptor");
}

Loop::State::~State() { close(sockets); }

void Loop::State::watch(int fd, Readiness& readiness) {
  const auto index = static_cast<std::size_t>(fd);
  if (watched.size() <= index) watched.resize(index + 1);
  watched[index] = &readiness;
  epoll_event event{EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.fd = fd}};
  // Where the kernel has no room for it, the socket is treated as broken.
  if (epoll_ctl(sockets, EPOLL_CTL_ADD, fd, &event) != 0) shutdown(fd, SHUT_RDWR);
}

Loop::Loop() : state_(std::make_unique<State>()) {}

Loop::~Loop() { destroy_tasks(*state_); }

void Loop::spawn(Task<> task) { run_to_end(*state_, std::move(task)); }

void Loop::on_signals(std::initializer_list<int> signals, std::function<void(int)> handler) {
  boost::asio::signal_set& set = state_->signal_sets.emplace_back(state_->context);
  for (const int signal : signals) set.add(signal);
  await_signal(set, std::move(handler));
}

void Loop::run() {
  BlockCache cache;
  for (Instant next_sweep; !state_->is_stopped;) {
    const Instant now = state_->now = Clock::now();
    if (now >= std::min(next_sweep, state_->alarm)) {
      if (now >= state_->alarm) state_->alarm = Instant::max();
      next_sweep = now + sweep_interval;
      state_->context.restart();
      state_->context.poll();
      sweep_deadlines(*state_);
    }
    const Duration timeout = state_->woken.empty() && !state_->is_stopped
                                 ? std::max(std::min(next_sweep, state_->alarm) - now, Duration{})
                                 : Duration{};
    poll_sockets(*state_, std::chrono::ceil<std::chrono::milliseconds>(timeout));
    resume_woken(*state_);
  }
  destroy_tasks(*state_);
}

Instant Loop::now() const { return state_->now; }

void Loop::set_alarm(Instant deadline) { state_->alarm = deadline; }

void Loop::stop() { state_->is_stopped = true; }

Waiter::Waiter(Loop& loop) : state_(std::make_shared<State>(loop)) {
  std::list<State*>& waiters = loop.state().waiters;
  state_->place = waiters.insert(waiters.end(), state_.get());
}

Waiter::~Waiter() {
  state_->task = {};
  state_->interrupted = {};
  state_->loop.state().waiters.erase(state_->place);
}

bool Waiter::Sleep::await_ready() {
  if (state_.interrupted && state_.interrupted()) {
    result_ = fault(Fault::interrupted);
  } else if (Clock::now() >= deadline_) {
    result_ = fault(Fault::timeout);
  }
  return !result_;
}

void Waiter::Sleep::await_suspend(std::coroutine_handle<> task) {
  state_.task = task;
  state_.deadline = deadline_;
}

Task<> Waiter::pause_until(Instant end) {
  for (Io<> slept; slept;) slept = co_await sleep(end);
}

void Waiter::Step::await_suspend(std::coroutine_handle<> task) const {
  waiter.state_->task = task;
  waiter.state_->deadline = Instant::max();
  waiter.wake();
}

void Waiter::wake() {
  if (!std::exchange(state_->is_woken, true)) state_->loop.state().woken.push_back(state_);
}

void Waiter::interrupt_when(std::function<bool()> condition) {
  state_->interrupted = std::move(condition);
}

Loop& Waiter::loop() const { return state_->loop; }

Task<std::vector<std::string>> resolve(Waiter& waiter, std::string host, Instant deadline) {
  using Resolver = boost::asio::ip::tcp::resolver;
  using Addresses = std::vector<std::string>;
  boost::system::error_code not_numeric;
  boost::asio::ip::make_address(host, not_numeric);
  if (!not_numeric) co_return Addresses(1, host);

  Resolver resolver(waiter.loop().state().context);
  const auto answer = std::make_shared<std::optional<Addresses>>();
  resolver.async_resolve(host, "",
                         [answer, state = waiter.state()](boost::system::error_code /*error*/,
                                                          const Resolver::results_type& results) {
                           Addresses& found = answer->emplace();
                           for (const auto& entry : results) {
                             found.push_back(entry.endpoint().address().to_string());
                           }
                           state->resume();
                         });
  for (Io<> slept; slept && !*answer;) slept = co_await waiter.sleep(deadline);
  co_return answer->value_or(Addresses());
}

}  // namespace oomless::net
