#include "platform/net/offload.h"

#include <atomic>
#include <memory>

#include <boost/asio/post.hpp>
#include <sys/eventfd.h>

#include "platform/host/descriptor.h"
#include "platform/net/reactor.h"

namespace oomless::net {
namespace {

/// What the loop and the worker share. The descriptor is closed once both have let go.
struct OffloadedJob {
  host::Descriptor bell{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<bool> is_wanted = true;
  std::atomic<bool> is_done = false;
};

/// Has the loop listen to a job's bell for as long as a task waits for it.
struct JobWatch : Readiness {
  JobWatch(Loop::State& owner, OffloadedJob& watched) : loop(owner), job(watched) {
    loop.watch(job.bell.number(), *this);
  }
  JobWatch(const JobWatch&) = delete;
  JobWatch& operator=(const JobWatch&) = delete;
  ~JobWatch() {
    job.is_wanted = false;
    loop.watched[static_cast<std::size_t>(job.bell.number())] = nullptr;
  }

  Loop::State& loop;
  OffloadedJob& job;
};

}  // namespace

Task<Io<>> offload(Waiter& waiter, std::function<void()> job, Instant deadline) {
  Loop::State& loop = waiter.loop().state();
  const auto shared = std::make_shared<OffloadedJob>();
  if (!shared->bell) co_return fault(Fault::closed);
  JobWatch watch(loop, *shared);
  if (!loop.worker) loop.worker.emplace(1);
  boost::asio::post(*loop.worker, [shared, job = std::move(job)] {
    if (!shared->is_wanted) return;
    job();
    shared->is_done = true;
    eventfd_write(shared->bell.number(), 1);
  });
  while (!shared->is_done) {
    watch.reader = waiter.state();
    const Io<> slept = co_await waiter.sleep(deadline);
    if (!slept) co_return slept;
  }
  co_return Io<>();
}

}  // namespace oomless::net
