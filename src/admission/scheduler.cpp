#include "admission/scheduler.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "base/error.h"

namespace oomless::admission {
namespace {

using namespace std::chrono_literals;

constexpr Duration max_grace = 3s;
constexpr Duration long_pause = 2s;
constexpr Duration max_full_hold = 10s;
constexpr double max_retry_after_seconds = 60;

/// A long prompt starts once those before it are expected to be read within this time.
constexpr double prefill_backlog_seconds = 0.25;

/// While a prompt is read, running answers get one token a batch. So where chats run, the next long
/// prompt waits until the last has been answered, for at most as long as that took to read. With
/// more requests waiting than this, throughput matters more.
constexpr std::size_t backlog_without_prefill_gaps = 4;

/// After so long without a chat, none is expected.
constexpr Duration chat_memory = 1min;

/// A shorter lease would cost more in its renewal than it saves.
constexpr Tokens shortest_lease{64};

/// An output limit up to here is reserved in full, where that leaves as much again.
constexpr Tokens modest_output{1024};

/// Fitted on Azure's conversation trace: with less, one request in four was paused.
constexpr Tokens unused_lease{80};

/// Quantiles of the length of past answers that were at least as long as this one is now: for a
/// forecast, and for a lease when no other request waits.
constexpr double forecast_share = 0.5;
constexpr double generous_share = 0.95;

bool is_long_prefill(const Demand& demand) {
  return demand.reports_first_token && demand.prompt > short_prompt && demand.written == Tokens{} &&
         !demand.is_later_turn;
}

Tokens least_lease_of(const Demand& demand) { return std::max(demand.least_lease, shortest_lease); }

}  // namespace

void Scheduler::open(const Capacity& capacity) {
  if (capacity.pool != ledger_.capacity().pool) close();
  suspend();
  ledger_.reset(capacity);
  open_ = true;
}

void Scheduler::suspend() {
  open_ = false;
  for (auto next = queue_.begin(); next != queue_.end();) {
    Request& request = *(next++)->second;
    if (!request.is_continued) decide(request, Status::closed);
  }
}

void Scheduler::close() {
  open_ = false;
  while (!queue_.empty()) decide(*queue_.begin()->second, Status::closed);
}

void Scheduler::hold(bool is_held, Instant now) {
  held_since_ = is_held ? std::optional(held_since_.value_or(now)) : std::nullopt;
  advance(now);
}

Ticket Scheduler::submit(const Demand& demand, Instant arrival, Instant now, OnChange on_change,
                         const SchedulingHints& hints) {
  require(demand.sequences > 0 && demand.prompt <= demand.need, "a demand is well formed");
  advance(now);
  const RequestId id = next_id_++;
  if (demand.prompt <= short_prompt) last_chat_ = now_;
  const Instant deadline =
      arrival + std::min(limits_.timeout, hints.max_wait.value_or(limits_.timeout));
  Request& request = requests_
                         .emplace_hint(requests_.end(), id,
                                       Request{id, demand, hints, &fairness_.join(hints.tenant),
                                               arrival, deadline})
                         ->second;
  if (!accepts_requests()) {
    request.status = Status::closed;
  } else if (!ledger_.has_room({}, demand)) {
    request.status = Status::too_large;
  } else {
    queue_.emplace(id, &request);
    admit_what_fits();
  }
  if (request.status == Status::waiting && cannot_start_in_time(request))
    decide(request, Status::too_late);
  if (waiting() > limits_.size) {
    // The lowest in rank is shed, so that a flood from one tenant does not shut out the others.
    const auto rank = [](const auto& entry) {
      const Request& one = *entry.second;
      return std::tuple(!one.is_continued, -one.hints.priority, one.account->requests, one.id);
    };
    decide(*std::ranges::max_element(queue_, {}, rank)->second, Status::queue_full);
  }
  request.on_change = std::move(on_change);
  return {*this, id};
}

bool Scheduler::cannot_start_in_time(const Request& request) const {
  Usage ahead;
  for (const auto& [id, other] : queue_) {
    const bool is_before =
        other->hints.priority > request.hints.priority ||
        (other->hints.priority == request.hints.priority && other->account == request.account);
    if (id != request.id && is_before) ahead.add(minimum_demand(*other));
  }
  if (minimum_demand(request).need * ahead.slots < ahead.cells / 2)
    return false;  // It may overtake them.
  // At best this many full batches run before it, each as quickly as the quickest recent request.
  const Capacity& capacity = ledger_.capacity();
  const std::uint64_t batches =
      std::max(ahead.slots / capacity.slots, ahead.cells.value / capacity.pool.value);
  return now_ + static_cast<Duration::rep>(batches) * throughput_.shortest_run() > request.deadline;
}

void Scheduler::advance(Instant now) {
  now_ = std::max(now_, now);
  for (auto next = queue_.begin(); next != queue_.end();) {
    Request& request = *(next++)->second;
    if (now_ >= request.deadline) decide(request, Status::timed_out);
  }
  admit_what_fits();
}

void Scheduler::admit_what_fits() {
  while (open_ && !queue_.empty() && ledger_.reserved().slots < ledger_.capacity().slots &&
         admit_one()) {
  }
}

bool Scheduler::admit_one() {
  const auto rank = [this](const auto& entry) {
    const Request& one = *entry.second;
    if (one.is_continued) return std::tuple(false, 0, Tokens{}, false, one.id);
    // A new prompt may push a waiting conversation out of the engine's cache, so it goes later.
    const bool yields = !one.demand.is_later_turn && is_within_grace(one);
    return std::tuple(true, -one.hints.priority, one.account->served, yields, one.id);
  };
  const auto first = std::ranges::min_element(queue_, {}, rank);
  Request& head = *first->second;
  const bool is_held =
      held_since_ && (ledger_.running() > 0 || now_ - *held_since_ < max_full_hold);
  if (head.is_continued) return try_to_admit(head);
  if (is_held) return false;
  if (try_to_admit(head)) return true;

  std::vector<std::pair<RequestId, Request*>> others;
  for (const auto& entry : queue_) {
    if (entry.second != &head &&
        ledger_.has_room(ledger_.reserved(), minimum_demand(*entry.second)))
      others.emplace_back(entry);
  }
  std::ranges::sort(others, {}, rank);
  return std::ranges::any_of(others, [&](const auto& other) {
    return may_overtake(head, *other.second) && try_to_admit(*other.second);
  });
}

bool Scheduler::try_to_admit(Request& request) {
  std::optional<Demand> demand = minimum_demand(request);
  if (!ledger_.has_room(ledger_.reserved(), *demand) || waits_for_prefill(request)) return false;
  if (demand->growth == Growth::leased) demand = lease_for(request);
  if (!demand) return false;
  const bool others_wait = queue_.size() > 1;
  std::optional<Placement> placement;
  if (request.keeps_its_cells && request.placement.slot) {
    Demand in_place = *demand;
    in_place.slot = request.placement.slot;
    placement = ledger_.place(in_place, others_wait);
  }
  if (!placement) placement = ledger_.place(*demand, others_wait);
  if (!placement) return false;

  placement->reserved = demand->need;
  ledger_.reserve(request.id, *demand, *placement);
  if (!request.is_continued) fairness_.charge_admission(*request.account, demand->prompt);
  if (is_long_prefill(*demand)) prefilling_.emplace(request.id, &request);
  request.placement = std::move(*placement);
  request.admitted_at = now_;
  decide(request, Status::admitted);
  return true;
}

Demand Scheduler::minimum_demand(const Request& request) const {
  Demand demand = request.demand;
  if (demand.growth == Growth::leased)
    demand.need = demand.prompt + std::min(request.most(), least_lease_of(demand));
  if (demand.growth == Growth::evictable)
    demand.need = demand.prompt + forecast_of(request).remaining;
  return demand;
}

Forecast Scheduler::forecast_of(const Request& request) const {
  const Demand& demand = request.demand;
  if (demand.sequences > 1) return {demand.need};
  const Tokens likely = demand.growth == Growth::none
                            ? Tokens::max()
                            : outputs_.remaining(demand.written + request.output, forecast_share);
  return {demand.prompt + request.output, std::min(request.most(), likely)};
}

std::optional<Demand> Scheduler::lease_for(const Request& request) const {
  const Capacity& capacity = ledger_.capacity();
  const Forecast own = forecast_of(request);
  if (!request.keeps_its_cells && ledger_.running() > 0) {
    std::vector<Forecast> forecasts{own};
    for (const auto& [id, other] : requests_) {
      if (other.status == Status::admitted) forecasts.push_back(forecast_of(other));
    }
    // Each also holds the part of its lease that it has not used yet.
    const Tokens unused = unused_lease * forecasts.size();
    if (peak_of(std::move(forecasts)) + unused > capacity.pool) return std::nullopt;
  }
  Demand demand = request.demand;
  const Tokens room = ledger_.free_for(demand) - demand.prompt;
  // Each free slot gets a share, and where more prompts of this size fit, they are left room too.
  const std::uint64_t free_slots = capacity.slots - ledger_.reserved().slots;
  const Tokens free = room + demand.prompt;
  const std::uint64_t alike = std::clamp<std::uint64_t>(
      free.value / (demand.prompt + std::max(own.remaining, least_lease_of(demand))).value, 1,
      free_slots);
  const Tokens share = std::min(room / free_slots, free / alike - demand.prompt);
  Tokens lease = std::max(share, std::min(own.remaining, shortest_lease * 2));
  if (queue_.size() == 1) {
    lease = std::max(lease, std::min(outputs_.remaining(demand.written, generous_share), room / 2));
    if (request.most() <= std::min(room / 2, std::max(share * 2, modest_output)))
      lease = request.most();
  }
  if (demand.may_fail_if_cut) lease = std::max(lease, free / 2 - demand.prompt);
  demand.need = demand.prompt +
                std::min(request.most(), std::max(std::min(lease, room), least_lease_of(demand)));
  return demand;
}

bool Scheduler::waits_for_prefill(const Request& request) const {
  if (!is_long_prefill(request.demand) || ledger_.running() == 0) return false;
  // Agents that share a system prompt may have little to read, and keep no chat waiting.
  if (request.demand.probably_cached && !(last_chat_ > now_ - chat_memory)) return false;
  if (prefilling_.empty())
    return now_ < prefill_gap_end_ && queue_.size() <= backlog_without_prefill_gaps;
  Tokens unread;
  for (const auto& [id, other] : prefilling_) unread += other->demand.prompt;
  return throughput_.prefill_seconds(unread).value_or(INFINITY) > prefill_backlog_seconds;
}

bool Scheduler::is_within_grace(const Request& request) const {
  return now_ - request.arrival < std::min(limits_.timeout / 4, max_grace);
}

bool Scheduler::may_overtake(const Request& blocked, const Request& overtaker) const {
  const bool is_peer = overtaker.hints.priority == blocked.hints.priority;
  if (is_peer && is_within_grace(blocked)) return true;
  const Demand awaited = minimum_demand(blocked);
  // It has room, and waits for a slot or for a pause in prefill, which newcomers would put off.
  if (ledger_.has_room(ledger_.reserved(), awaited) && !waits_for_prefill(blocked)) return false;
  Usage overtakers = ledger_.reserved(is_peer ? blocked.id : 0);
  overtakers.add(overtaker.demand);
  return ledger_.has_room(overtakers, awaited);
}

void Scheduler::decide(Request& request, Status status) {
  require(queue_.erase(request.id) == 1, "a request leaves the queue once");
  paused_ -= request.is_continued ? 1 : 0;
  request.status = status;
  if (request.on_change) request.on_change();
}

void Scheduler::note_progress(RequestId id, Progress progress, Instant now) {
  Request& request = requests_.at(id);
  last_progress_ = now;
  if (progress <= request.progress) return;
  request.progress = progress;
  if (progress == Progress::decoding && request.demand.reports_each_token &&
      request.demand.prompt > short_prompt) {
    throughput_.learn_first_token(request.demand.prompt, now - request.admitted_at);
  }
  if (progress == Progress::decoding && prefilling_.erase(id) > 0) {
    const Duration time = now - request.admitted_at;
    if (!request.demand.probably_cached) throughput_.learn_prefill(request.demand.prompt, time);
    const auto is_chat = [](const auto& other) {
      return other.second.status == Status::admitted && other.second.demand.prompt <= short_prompt;
    };
    if (to_seconds(time) > prefill_backlog_seconds && std::ranges::any_of(requests_, is_chat)) {
      prefill_gap_end_ = now + time;
      prefill_gap_for_ = id;
    }
  }
  ledger_.note_progress(id, progress);
  advance(now);
}

void Scheduler::note_output(RequestId id, Tokens output) {
  Request& request = requests_.at(id);
  Fairness::charge_output(*request.account, output - request.output);
  request.output = std::max(request.output, output);
  Tokens& reserved = request.placement.reserved;
  if (request.demand.growth != Growth::evictable || request.demand.prompt + output <= reserved)
    return;
  const Forecast forecast = forecast_of(request);
  reserved = forecast.held + forecast.remaining;
  ledger_.grow(id, reserved);
}

void Scheduler::note_finished(RequestId id, std::optional<Tokens> cells, Instant now) {
  Request& request = requests_.at(id);
  request.cells_left = cells;
  throughput_.learn_run(request.output, now - request.admitted_at);
  if (request.demand.sequences == 1 && request.output > Tokens{})
    outputs_.learn(request.demand.written + request.output);
  prefilling_.erase(id);
  note_progress(id, Progress::decoding, now);
}

void Scheduler::release(Request& request, std::optional<Tokens> cells) {
  ledger_.release(request.id, cells);
  prefilling_.erase(request.id);
  if (request.id == prefill_gap_for_) prefill_gap_end_ = {};
}

void Scheduler::renew(RequestId id, const Demand& rest, Tokens cells, Instant now) {
  Request& request = requests_.at(id);
  require(request.status == Status::admitted, "only an admitted request is renewed");
  ledger_.note_progress(id, Progress::decoding);
  release(request, cells);
  request.demand = rest;
  request.status = Status::waiting;
  request.is_continued = request.keeps_its_cells = true;
  request.deadline = Instant::max();
  request.progress = Progress::sent;
  request.output = {};
  queue_.emplace(id, &request);
  ++paused_;
  if (!ledger_.has_room({}, rest)) decide(request, Status::closed);
  // Resuming at once costs nothing, and after a pause the text needs another prefill. So it yields
  // only to an older answer that has been paused for long.
  now_ = std::max(now_, now);
  request.arrival = now_;
  const auto is_starved = [&](const auto& other) {
    return other.first < id && other.second->is_continued &&
           now_ - other.second->arrival > long_pause;
  };
  if (open_ && request.status == Status::waiting && std::ranges::none_of(queue_, is_starved))
    (void)try_to_admit(request);
  request.keeps_its_cells = false;
  advance(now);
}

void Scheduler::retire(RequestId id) {
  const auto entry = requests_.find(id);
  Request& request = entry->second;
  request.on_change = {};
  if (request.status == Status::admitted) release(request, request.cells_left);
  if (request.status == Status::waiting) decide(request, Status::closed);
  fairness_.leave(request.hints.tenant);
  requests_.erase(entry);
  admit_what_fits();
}

std::chrono::seconds Scheduler::retry_after() const {
  const double rounds = static_cast<double>(queue_.size() + 1) /
                        static_cast<double>(std::max<std::size_t>(ledger_.running(), 1));
  const double seconds = std::ceil(rounds * throughput_.mean_run_seconds());
  return std::chrono::seconds(std::lround(std::clamp(seconds, 1.0, max_retry_after_seconds)));
}

Tokens Scheduler::waiting_tokens() const {
  Tokens sum;
  for (const auto& [id, request] : queue_) sum += minimum_demand(*request).need;
  return sum;
}

}  // namespace oomless::admission
