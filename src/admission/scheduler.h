#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>

#include "admission/demand.h"
#include "admission/ledger.h"

namespace oomless::admission {

struct QueueLimits {
  std::size_t size = 0;  ///< Requests that may wait.
  Duration timeout{};    ///< How long one may wait.
};

enum class Status {
  waiting,
  admitted,
  too_large,  ///< It would not fit an idle engine.
  queue_full,
  timed_out,
  closed,  ///< The engine is loading or down, or the gateway is draining.
};

class Scheduler;

/// A request's place in the queue, and then its reservation. Destroying it gives up either, so the
/// owner keeps it until the engine has let go of the request.
class Ticket {
 public:
  Ticket(Ticket&& other) noexcept;
  Ticket& operator=(Ticket&&) = delete;
  ~Ticket();

  [[nodiscard]] Status status() const;
  [[nodiscard]] Instant deadline() const;

  // The rest is for an admitted request.
  [[nodiscard]] const Placement& placement() const;
  void note_scrubbed(Instant now);
  void note_progress(Progress progress, Instant now);
  /// The request ran to its end, and left `cells` in its slot where the engine said so.
  void note_finished(std::optional<Tokens> cells, Instant now);

 private:
  friend class Scheduler;
  Ticket(Scheduler& scheduler, RequestId id) : scheduler_(&scheduler), id_(id) {}

  Scheduler* scheduler_;
  RequestId id_;
};

/// Decides whose turn it is. It has no clock and does no I/O; it serves one thread, and outlives
/// its tickets.
///
/// Requests start in order of arrival, but one that fits may pass one that does not. Once the
/// oldest has waited for a short grace period, others pass only with room that it will not need.
class Scheduler {
 public:
  /// Called when a waiting ticket's status changes. It must not call back into the scheduler.
  using OnChange = std::function<void()>;

  explicit Scheduler(const QueueLimits& limits) : limits_(limits) {}

  /// Starts admitting, to an engine that has just become ready.
  void open(const Capacity& capacity);

  /// Refuses new requests, and lets the waiting ones have their turn.
  void drain() { draining_ = true; }

  /// Refuses new and waiting requests. Running ones keep their reservations.
  void close();

  /// `arrival` is when the wait began, which may be before the request could be priced.
  [[nodiscard]] Ticket submit(const Demand& demand, Instant arrival, Instant now,
                              OnChange on_change);

  /// Times out the requests whose deadline has passed.
  void advance(Instant now);

  /// When the present backlog should have cleared: from a second to a minute.
  [[nodiscard]] std::chrono::seconds retry_after() const;

  [[nodiscard]] bool accepts_requests() const { return open_ && !draining_; }
  [[nodiscard]] std::size_t waiting() const { return queue_.size(); }
  [[nodiscard]] Tokens waiting_tokens() const;
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }

 private:
  friend class Ticket;
  struct Request {
    Demand demand;
    Instant arrival;
    OnChange on_change;
    Status status = Status::waiting;
    Placement placement;
    Instant admitted_at;
    std::optional<Tokens> cells_left;
  };

  void admit_what_fits();
  [[nodiscard]] bool may_pass(RequestId oldest, const Demand& demand) const;
  void decide(RequestId id, Status status);
  void retire(RequestId id);

  QueueLimits limits_;
  Ledger ledger_;
  bool open_ = false;
  bool draining_ = false;
  Instant now_;
  RequestId next_id_ = 1;
  std::map<RequestId, Request> requests_;  ///< One for each live ticket.
  std::map<RequestId, Request*> queue_;    ///< The waiting ones, oldest first.
  std::optional<double> mean_run_seconds_;
};

}  // namespace oomless::admission
