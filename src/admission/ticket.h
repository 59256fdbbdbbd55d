#pragma once

#include <functional>
#include <optional>

#include "admission/demand.h"

namespace oomless::admission {

enum class Status {
  waiting,
  admitted,
  too_large,  ///< It would not fit an idle engine.
  queue_full,
  timed_out,
  too_late,  ///< It could not be admitted by its deadline, so it is shed at once.
  closed,    ///< The engine is loading or down, or the gateway is draining.
};

class Scheduler;

/// A request's place in the queue, and then its reservation. Destroying it gives up either, so the
/// owner keeps it until the engine has stopped working on the request.
class Ticket {
 public:
  Ticket(Ticket&& other) noexcept;
  Ticket& operator=(Ticket&&) = delete;
  ~Ticket();

  [[nodiscard]] Status status() const;
  [[nodiscard]] Instant deadline() const;

  // The rest is for an admitted request.
  [[nodiscard]] const Placement& placement() const;
  void note_slots_cleared(Instant now);

  /// The engine has sent something for it.
  void note_progress(Progress progress, Instant now);

  /// It has written this much since it was last admitted.
  void note_output(Tokens output);

  /// The request ran to its end, and left `cells` in its slot where the engine said so.
  void note_finished(std::optional<Tokens> cells, Instant now);

  /// The request stopped at its lease with `cells`, and goes on as `rest`: at once if there is
  /// room, and else before any new request. That wait has no deadline, and outlasts a drain.
  void renew(const Demand& rest, Tokens cells, Instant now);

 private:
  friend class Scheduler;
  Ticket(Scheduler& scheduler, RequestId id) : scheduler_(&scheduler), id_(id) {}

  Scheduler* scheduler_;
  RequestId id_;
};

}  // namespace oomless::admission
