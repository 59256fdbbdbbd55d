#include "admission/scheduler.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace oomless::admission {
namespace {

constexpr Duration max_grace = std::chrono::seconds(3);
constexpr double max_retry_after_seconds = 60;
constexpr double weight_of_latest_run = 0.2;

}  // namespace

Ticket::Ticket(Ticket&& other) noexcept
    : scheduler_(std::exchange(other.scheduler_, nullptr)), id_(other.id_) {}

Ticket::~Ticket() {
  if (scheduler_ != nullptr) scheduler_->retire(id_);
}

Status Ticket::status() const { return scheduler_->requests_.at(id_).status; }

Instant Ticket::deadline() const {
  return scheduler_->requests_.at(id_).arrival + scheduler_->limits_.timeout;
}

const Placement& Ticket::placement() const {
  require(status() == Status::admitted, "only an admitted request has a placement");
  return scheduler_->requests_.at(id_).placement;
}

void Ticket::note_scrubbed(Instant now) {
  scheduler_->ledger_.note_scrubbed(id_);
  scheduler_->advance(now);
}

void Ticket::note_progress(Progress progress, Instant now) {
  scheduler_->ledger_.note_progress(id_, progress);
  scheduler_->advance(now);
}

void Ticket::note_finished(std::optional<Tokens> cells, Instant now) {
  Scheduler::Request& request = scheduler_->requests_.at(id_);
  request.cells_left = cells;
  const double seconds = to_seconds(now - request.admitted_at);
  const double mean = scheduler_->mean_run_seconds_.value_or(seconds);
  scheduler_->mean_run_seconds_ = mean + weight_of_latest_run * (seconds - mean);
  note_progress(Progress::decoding, now);
}

void Scheduler::open(const Capacity& capacity) {
  close();
  ledger_.reset(capacity);
  open_ = true;
}

void Scheduler::close() {
  open_ = false;
  while (!queue_.empty()) decide(queue_.begin()->first, Status::closed);
}

Ticket Scheduler::submit(const Demand& demand, Instant arrival, Instant now, OnChange on_change) {
  require(demand.sequences > 0 && demand.prompt <= demand.need, "a demand is well formed");
  advance(now);
  const RequestId id = next_id_++;
  Request& request = requests_.emplace(id, Request{demand, arrival}).first->second;
  if (!accepts_requests()) {
    request.status = Status::closed;
  } else if (!ledger_.has_room({}, demand)) {
    request.status = Status::too_large;
  } else {
    queue_.emplace(id, &request);
    admit_what_fits();
    if (queue_.size() > limits_.size) decide(id, Status::queue_full);
  }
  request.on_change = std::move(on_change);
  return {*this, id};
}

void Scheduler::advance(Instant now) {
  now_ = std::max(now_, now);
  for (auto next = queue_.begin(); next != queue_.end();) {
    const auto [id, request] = *next++;
    if (now_ >= request->arrival + limits_.timeout) decide(id, Status::timed_out);
  }
  admit_what_fits();
}

void Scheduler::admit_what_fits() {
  for (auto next = queue_.begin(); next != queue_.end();) {
    if (ledger_.running() >= ledger_.capacity().slots) return;
    const auto [id, request] = *next++;
    const RequestId oldest = queue_.begin()->first;
    if (id != oldest && !may_pass(oldest, request->demand)) continue;
    std::optional<Placement> placement = ledger_.place(request->demand);
    if (!placement) continue;
    ledger_.reserve(id, request->demand, *placement);
    request->placement = std::move(*placement);
    request->admitted_at = now_;
    decide(id, Status::admitted);
  }
}

bool Scheduler::may_pass(RequestId oldest, const Demand& demand) const {
  const Request& blocked = requests_.at(oldest);
  if (now_ - blocked.arrival < std::min(limits_.timeout / 4, max_grace)) return true;
  // It has room, and waits for a slot or for a pause in prefill, which newcomers would put off.
  if (ledger_.has_room(ledger_.reserved(), blocked.demand)) return false;
  Usage passers = ledger_.reserved(oldest);
  passers.cells += demand.need;
  passers.slots += demand.sequences;
  return ledger_.has_room(passers, blocked.demand);
}

void Scheduler::decide(RequestId id, Status status) {
  Request& request = requests_.at(id);
  require(queue_.erase(id) == 1, "a request leaves the queue once");
  request.status = status;
  if (request.on_change) request.on_change();
}

void Scheduler::retire(RequestId id) {
  const Request& request = requests_.at(id);
  if (request.status == Status::admitted) ledger_.release(id, request.cells_left);
  queue_.erase(id);
  requests_.erase(id);
  admit_what_fits();
}

std::chrono::seconds Scheduler::retry_after() const {
  const double rounds = static_cast<double>(queue_.size() + 1) /
                        static_cast<double>(std::max<std::size_t>(ledger_.running(), 1));
  const double seconds = std::ceil(rounds * mean_run_seconds_.value_or(1));
  return std::chrono::seconds(std::lround(std::clamp(seconds, 1.0, max_retry_after_seconds)));
}

Tokens Scheduler::waiting_tokens() const {
  Tokens sum;
  for (const auto& [id, request] : queue_) sum += request->demand.need;
  return sum;
}

}  // namespace oomless::admission
