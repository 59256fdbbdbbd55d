#include "admission/ticket.h"

#include <utility>

#include "admission/scheduler.h"
#include "base/error.h"

namespace oomless::admission {

Ticket::Ticket(Ticket&& other) noexcept
    : scheduler_(std::exchange(other.scheduler_, nullptr)), id_(other.id_) {}

Ticket::~Ticket() {
  if (scheduler_ != nullptr) scheduler_->retire(id_);
}

Status Ticket::status() const { return scheduler_->requests_.at(id_).status; }

Instant Ticket::deadline() const { return scheduler_->requests_.at(id_).deadline; }

const Placement& Ticket::placement() const {
  require(status() == Status::admitted, "only an admitted request has a placement");
  return scheduler_->requests_.at(id_).placement;
}

void Ticket::note_slots_cleared(Instant now) {
  scheduler_->ledger_.note_slots_cleared(id_);
  scheduler_->advance(now);
}

void Ticket::note_progress(Progress progress, Instant now) {
  scheduler_->note_progress(id_, progress, now);
}

void Ticket::note_output(Tokens output) { scheduler_->note_output(id_, output); }

void Ticket::note_finished(std::optional<Tokens> cells, Instant now) {
  scheduler_->note_finished(id_, cells, now);
}

void Ticket::renew(const Demand& rest, Tokens cells, Instant now) {
  scheduler_->renew(id_, rest, cells, now);
}

}  // namespace oomless::admission
