#include "admission/replay.h"

#include <algorithm>
#include <list>
#include <utility>

#include "admission/scheduler.h"

namespace oomless::admission {
namespace {

constexpr Capacity replayed_engine{.pool = Tokens{65536}, .slots = 128};
constexpr std::uint64_t replayed_window = 16384;

// About a model of 8 billion parameters on one data-centre GPU.
constexpr double seconds_a_step = 0.015;
constexpr double seconds_a_token = 0.0001;
constexpr std::uint64_t tokens_a_step = 2048;

constexpr double first_token_limit = 10;
constexpr double pause_limit = 5;

Duration duration_of(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

struct Run {
  Arrival arrival;
  std::optional<Ticket> ticket;
  std::uint64_t cells = 0;  ///< In the engine. A pause loses them, and they are read again.
  std::uint64_t written = 0;
  std::uint64_t written_before = 0;  ///< When its lease began.
  double last_token = 0;
  bool is_good = true;
};

class Replay {
 public:
  Replay(Policy policy, const QueueLimits& limits) : policy_(policy), scheduler_(limits) {
    scheduler_.open(replayed_engine);
  }

  Outcome run(std::span<const Arrival> trace, double stretch) {
    for (auto next = trace.begin(); next != trace.end() || !runs_.empty();) {
      if (runs_.empty()) outcome_.seconds = std::max(outcome_.seconds, next->seconds * stretch);
      // With no time between them, requests arrive as the queue has room.
      for (; next != trace.end() && next->seconds * stretch <= outcome_.seconds &&
             (stretch > 0 || scheduler_.waiting() < 32);
           ++next) {
        arrive({next->seconds * stretch, next->prompt, next->output});
      }
      step();
    }
    return outcome_;
  }

 private:
  [[nodiscard]] Instant now() const { return Instant() + duration_of(outcome_.seconds); }

  [[nodiscard]] Demand demand_of(const Run& run) const {
    const Arrival& asked = run.arrival;
    return {
        .prompt = Tokens{asked.prompt + run.written},
        .need = Tokens{policy_ == Policy::oracle ? asked.prompt + asked.output : replayed_window},
        .growth = policy_ == Policy::leased ? Growth::leased : Growth::none,
        .written = Tokens{run.written},
        .reports_first_token = true};
  }

  void arrive(Arrival arrival) {
    if (arrival.prompt >= replayed_window) return;
    arrival.output = std::clamp<std::uint64_t>(arrival.output, 1, replayed_window - arrival.prompt);
    Run& run = runs_.emplace_back(Run{.arrival = arrival, .last_token = arrival.seconds});
    run.ticket.emplace(scheduler_.submit(demand_of(run), now(), now(), {}));
  }

  void step() {
    std::uint64_t tokens = 0;
    std::uint64_t cells = 0;
    std::vector<Run*> writers;
    for (Run& run : runs_) {
      if (run.ticket->status() != Status::admitted) continue;
      const std::uint64_t unread = run.arrival.prompt + run.written - run.cells;
      const std::uint64_t read =
          unread == 1 ? 1 : std::min(unread, tokens_a_step - std::min(tokens, tokens_a_step));
      tokens += read;
      run.cells += read;
      cells += run.cells;
      if (read == unread) writers.push_back(&run);
    }
    outcome_.overflows += cells > replayed_engine.pool.value ? 1 : 0;
    outcome_.seconds += seconds_a_step + seconds_a_token * static_cast<double>(tokens);
    for (Run* run : writers) write(*run);
    runs_.remove_if([](const Run& run) { return !run.ticket; });
    scheduler_.advance(now());
    runs_.remove_if([&](const Run& run) {
      const bool is_refused = run.ticket->status() > Status::admitted;
      outcome_.failed += is_refused && run.written > 0 ? 1 : 0;
      return is_refused;
    });
  }

  void write(Run& run) {
    const double gap = outcome_.seconds - std::exchange(run.last_token, outcome_.seconds);
    run.is_good &= gap <= (run.written == 0 ? first_token_limit : pause_limit);
    if (run.written++ > 0) outcome_.longest_pause = std::max(outcome_.longest_pause, gap);
    Ticket& ticket = *run.ticket;
    ticket.note_progress(Progress::decoding, now());
    ticket.note_output(Tokens{run.written - run.written_before});
    const Tokens held{run.arrival.prompt + run.written};
    if (run.written == run.arrival.output) {
      ticket.note_finished(held, now());
      run.ticket.reset();
      ++outcome_.completed;
      outcome_.good += run.is_good ? 1 : 0;
    } else if (held == ticket.placement().reserved) {
      run.written_before = run.written;
      ticket.renew(demand_of(run), held, now());
      if (ticket.status() == Status::admitted) return;
      run.cells = 0;
      ++outcome_.pauses;
    }
  }

  Policy policy_;
  Scheduler scheduler_;
  std::list<Run> runs_;
  Outcome outcome_;
};

}  // namespace

Outcome replay(std::span<const Arrival> trace, Policy policy, double stretch) {
  constexpr double time_to_read = 1;  // Of the first token's limit.
  return Replay(policy, {256, duration_of(first_token_limit - time_to_read)}).run(trace, stretch);
}

double sustainable_stretch(std::span<const Arrival> trace) {
  return Replay(Policy::oracle, {256, std::chrono::hours(1)}).run(trace, 0).seconds /
         trace.back().seconds;
}

}  // namespace oomless::admission
