// Seeded traffic, with cancellations and crashes, against a model of llama-server's slots.

#include <algorithm>
#include <list>
#include <optional>

#include "admission/scheduler.h"
#include "support.h"

namespace oomless::admission {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t pool = 2048;
constexpr std::uint64_t batch = 256;

struct Job {
  Demand demand;
  std::optional<Ticket> ticket;
  int decisions = 0;  ///< How often the scheduler has moved it out of the queue.
  bool had_to_wait = false;

  std::vector<std::size_t> slots;  ///< Empty until it reaches the engine.
  bool has_begun = false;
  std::uint64_t read = 0;
  std::uint64_t written = 0;  ///< By each of its sequences.
  std::optional<std::uint64_t> steps_until_let_go;

  [[nodiscard]] bool is_decoding() const { return read == demand.prompt.value; }
  [[nodiscard]] std::uint64_t limit() const {
    return (demand.need - demand.prompt).value / demand.sequences;
  }
};

/// As in `update_slots`: a slot drops its old cells only when its prompt's turn comes, the lowest
/// slot first. Idle slots' cells can be evicted, and so do not count.
class Simulation {
 public:
  Simulation(std::uint64_t seed, bool counts_left_overs)
      : dice_(seed),
        capacity_{.pool = Tokens{pool},
                  .slots = static_cast<std::uint32_t>(dice_.between(2, 8)),
                  .slots_keep_cells = counts_left_overs,
                  .lone_prompt_starts_at_once = true},
        left_over_(capacity_.slots) {
    scheduler_.open(capacity_);
  }

  void run(int steps) {
    for (int step = 0; step < steps || !jobs_.empty(); ++step) {
      ASSERT_LT(step, steps + 5000) << "requests never end";
      now_ += 50ms;
      if (step < steps && dice_.one_in(6)) arrive();
      if (dice_.one_in(900)) crash();
      for (Job& job : jobs_) send(job);
      work();
      scheduler_.advance(now_);
      ASSERT_LE(scheduler_.ledger().reserved().cells.value, pool);
      for (auto job = jobs_.begin(); job != jobs_.end();) {
        job = has_ended(*job) ? end(job) : std::next(job);
      }
    }
    EXPECT_EQ(ended_, arrived_);
    EXPECT_EQ(scheduler_.ledger().charged(), Tokens{});
    EXPECT_EQ(scheduler_.ledger().running() + scheduler_.waiting(), 0U);
  }

  [[nodiscard]] std::uint64_t peak() const { return peak_; }
  [[nodiscard]] int completed() const { return completed_; }

 private:
  void arrive() {
    const std::uint64_t prompt =
        dice_.one_in(3) ? dice_.between(600, 1900) : dice_.between(10, 200);
    const auto sequences = static_cast<std::uint32_t>(dice_.one_in(8) ? dice_.between(2, 3) : 1);
    Job& job = jobs_.emplace_back();
    job.demand = {Tokens{prompt}, Tokens{prompt + sequences * dice_.between(1, 40)}, sequences};
    job.demand.probably_cached = dice_.one_in(5);
    if (sequences == 1 && dice_.one_in(10))
      job.demand.slot = static_cast<SlotId>(dice_.between(0, 9));
    job.ticket.emplace(scheduler_.submit(job.demand, now_, now_, [&job] { ++job.decisions; }));
    job.had_to_wait = job.ticket->status() == Status::waiting;
    ++arrived_;
  }

  [[nodiscard]] std::vector<std::size_t> free_slots() const {
    std::vector<std::size_t> free;
    for (std::size_t slot = 0; slot < capacity_.slots; ++slot) {
      const auto holds = [&](const Job& job) { return std::ranges::count(job.slots, slot) > 0; };
      if (std::ranges::none_of(jobs_, holds)) free.push_back(slot);
    }
    return free;
  }

  /// Requests reach the engine a little late, and so in any order.
  void send(Job& job) {
    if (job.ticket->status() != Status::admitted || !job.slots.empty() || dice_.one_in(3)) return;
    const Placement placement = job.ticket->placement();
    for (const SlotId slot : placement.slots_to_clear) left_over_[slot] = 1;
    if (!placement.slots_to_clear.empty()) job.ticket->note_slots_cleared(now_);
    std::vector<std::size_t> free = free_slots();
    ASSERT_GE(free.size(), job.demand.sequences);
    if (placement.slot) {
      if (std::ranges::count(free, *placement.slot) == 0) return;  // The engine defers it.
      free = {*placement.slot};
    }
    while (free.size() > job.demand.sequences) {
      free.erase(free.begin() + static_cast<long>(dice_.between(0, free.size() - 1)));
    }
    job.slots = free;
  }

  void work() {
    std::vector<Job*> running;
    for (Job& job : jobs_) {
      if (!job.slots.empty()) running.push_back(&job);
    }
    std::ranges::sort(running, {}, [](const Job* job) { return job->slots.front(); });
    std::uint64_t room = batch;
    std::uint64_t cells = 0;
    for (Job* job : running) {
      if (job->is_decoding()) {
        job->written = std::min(job->written + 1, job->limit());
      } else if (room > 0) {
        const std::uint64_t count = std::min(room, job->demand.prompt.value - job->read);
        job->has_begun = true;
        job->read += count;
        room -= count;
      }
      cells += job->read + job->written * job->slots.size();
      for (std::size_t i = job->has_begun ? 1 : 0; i < job->slots.size() && job->written == 0;
           ++i) {
        cells += left_over_[job->slots[i]];
      }
    }
    peak_ = std::max(peak_, cells);
    for (Job* job : running) {
      if (!job->has_begun || dice_.one_in(3)) continue;  // Reports come late too.
      job->ticket->note_progress(job->written > 0 ? Progress::decoding : Progress::prefilling,
                                 now_);
    }
  }

  bool has_ended(Job& job) {
    const Status status = job.ticket->status();
    if (status != Status::waiting && status != Status::admitted) return true;
    if (job.written == job.limit()) {
      const bool is_single = job.demand.sequences == 1;
      job.ticket->note_finished(is_single ? std::optional(job.demand.need) : std::nullopt, now_);
      ++completed_;
      return true;
    }
    if (!job.steps_until_let_go && dice_.one_in(150)) {
      job.steps_until_let_go = job.slots.empty() ? 0 : dice_.between(0, 6);
    }
    return job.steps_until_let_go && (*job.steps_until_let_go)-- == 0;
  }

  std::list<Job>::iterator end(std::list<Job>::iterator job) {
    for (std::size_t i = 0; i < job->slots.size(); ++i) {
      if (i == 0 ? job->has_begun : job->written > 0)
        left_over_[job->slots[i]] = job->read + job->written;
    }
    const bool was_decided = job->had_to_wait && job->ticket->status() != Status::waiting;
    EXPECT_EQ(job->decisions, was_decided ? 1 : 0);
    ++ended_;
    return jobs_.erase(job);
  }

  void crash() {
    scheduler_.close();
    while (!jobs_.empty()) end(jobs_.begin());
    std::ranges::fill(left_over_, 0);
    scheduler_.open(capacity_);
  }

  Dice dice_;
  Capacity capacity_;
  std::vector<std::uint64_t> left_over_;
  Scheduler scheduler_{{.size = 16, .timeout = 20s}};
  std::list<Job> jobs_;
  Instant now_;
  std::uint64_t peak_ = 0;
  int arrived_ = 0;
  int ended_ = 0;
  int completed_ = 0;
};

TEST(Simulation, ThePoolIsNeverExceededAndEveryRequestEndsOnce) {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    Simulation simulation(seed, /*counts_left_overs=*/true);
    simulation.run(2000);
    EXPECT_LE(simulation.peak(), pool) << "seed " << seed;
    EXPECT_GT(simulation.completed(), 50) << "seed " << seed;
  }
}

TEST(Simulation, APlainSumOfTokensWouldOverflowIt) {
  Simulation simulation(1, /*counts_left_overs=*/false);
  simulation.run(2000);
  EXPECT_GT(simulation.peak(), pool);
}

}  // namespace
}  // namespace oomless::admission
