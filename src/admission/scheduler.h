#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>

#include "admission/fairness.h"
#include "admission/forecast.h"
#include "admission/ledger.h"
#include "admission/throughput.h"
#include "admission/ticket.h"

namespace oomless::admission {

struct QueueLimits {
  std::size_t size = 0;  ///< Requests that may wait.
  Duration timeout{};    ///< How long one may wait.
};

/// The admission queue of one engine. It has no clock and does no I/O; it serves one thread, and
/// outlives its tickets.
///
/// Paused requests go first. The others go by priority, then by how little their tenant has been
/// served, and then by arrival. For a short grace period a request lets others go first: the later
/// turns of conversations, and any that fits where it does not. After that, others overtake only
/// with room that it will not need.
class Scheduler {
 public:
  /// Called when a waiting ticket's status changes. It must not call back into the scheduler.
  using OnChange = std::function<void()>;

  explicit Scheduler(const QueueLimits& limits) : limits_(limits) {}

  /// Starts admitting, to an engine that has just become ready.
  void open(const Capacity& capacity);

  /// Refuses new requests, and still admits those that wait.
  void drain() { draining_ = true; }

  /// Refuses new, waiting and paused requests. Running ones keep their reservations.
  void close();

  /// The same for an engine that may only be slow, except that paused requests wait on.
  void suspend();

  /// While the engine's memory is near its limit nothing new starts. If that lasts, one request
  /// runs at a time, since an idle engine may never give anything back.
  void hold(bool is_held, Instant now);

  /// `arrival` is when the wait began, which may be before the request's tokens were counted.
  [[nodiscard]] Ticket submit(const Demand& demand, Instant arrival, Instant now,
                              OnChange on_change, const SchedulingHints& hints = {});

  /// Times out the requests whose deadline has passed, and admits what time has made room for.
  void advance(Instant now);

  /// When the present backlog should have cleared: from a second to a minute.
  [[nodiscard]] std::chrono::seconds retry_after() const;

  /// Whether the engine has sent nothing for `timeout` longer than its work can explain. Where
  /// there is another way to see each of its steps, `last_step` is the last that was seen.
  [[nodiscard]] bool is_stalled(Instant now, Duration timeout,
                                std::optional<Instant> last_step = {}) const;
  [[nodiscard]] Instant last_progress() const { return last_progress_; }

  [[nodiscard]] bool is_open() const { return open_; }
  [[nodiscard]] bool accepts_requests() const { return open_ && !draining_; }
  [[nodiscard]] std::size_t waiting() const { return queue_.size() - paused_; }
  [[nodiscard]] std::size_t paused() const { return paused_; }
  [[nodiscard]] Tokens waiting_tokens() const;
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  [[nodiscard]] const OutputLengths& outputs() const { return outputs_; }

 private:
  friend class Ticket;
  struct Request {
    RequestId id = 0;
    Demand demand;
    SchedulingHints hints;
    Fairness::Account* account = nullptr;
    Instant arrival;
    Instant deadline;
    OnChange on_change;
    Status status = Status::waiting;
    bool is_continued = false;
    bool keeps_its_cells = false;  ///< It is being renewed, and nothing else has started.
    Placement placement;
    Instant admitted_at;
    Progress progress = Progress::sent;
    Tokens output;
    std::optional<Tokens> cells_left;

    /// The most that it may still write, in all its sequences.
    [[nodiscard]] Tokens most() const { return demand.need - demand.prompt - output; }
  };

  void admit_what_fits();
  [[nodiscard]] bool admit_one();
  [[nodiscard]] bool try_to_admit(Request& request);
  [[nodiscard]] Demand minimum_demand(const Request& request) const;
  [[nodiscard]] Forecast forecast_of(const Request& request) const;
  [[nodiscard]] std::optional<Demand> lease_for(const Request& request) const;
  [[nodiscard]] bool waits_for_prefill(const Request& request) const;
  [[nodiscard]] bool is_within_grace(const Request& request) const;
  [[nodiscard]] bool may_overtake(const Request& blocked, const Request& overtaker) const;
  [[nodiscard]] bool cannot_start_in_time(const Request& request) const;
  void decide(Request& request, Status status);
  void release(Request& request, std::optional<Tokens> cells);

  void note_progress(RequestId id, Progress progress, Instant now);
  void note_output(RequestId id, Tokens output);
  void note_finished(RequestId id, std::optional<Tokens> cells, Instant now);
  void renew(RequestId id, const Demand& rest, Tokens cells, Instant now);
  void retire(RequestId id);

  QueueLimits limits_;
  Ledger ledger_;
  OutputLengths outputs_;
  Fairness fairness_;
  Throughput throughput_;
  bool open_ = false;
  bool draining_ = false;
  std::optional<Instant> held_since_;
  Instant now_;
  Instant last_progress_;
  std::optional<Instant> last_chat_;
  Instant prefill_gap_end_;
  RequestId prefill_gap_for_ = 0;
  RequestId next_id_ = 1;
  std::map<RequestId, Request> requests_;     ///< One for each live ticket.
  std::map<RequestId, Request*> queue_;       ///< The waiting and paused ones, oldest first.
  std::map<RequestId, Request*> prefilling_;  ///< Long prompts whose first token is awaited.
  std::size_t paused_ = 0;
};

}  // namespace oomless::admission
