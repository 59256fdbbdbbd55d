// Seeded chats, documents and agents, with cancellations and crashes, against a model of
// llama-server's slots.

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

struct SimRequest {
  Demand demand;
  std::optional<Ticket> ticket;
  int decisions = 0;  ///< How often the scheduler has moved it out of the queue.
  int waits = 0;

  /// For an agent, whose need is the whole pool: the tokens that it has yet to write, of which the
  /// last are a tool call that a cut would waste.
  std::optional<std::uint64_t> answer;
  std::uint64_t call = 0;

  std::vector<std::size_t> slots;  ///< Empty until it reaches the engine.
  bool has_begun = false;
  std::uint64_t read = 0;
  std::uint64_t written = 0;  ///< By each of its sequences.
  std::optional<std::uint64_t> steps_until_release;

  [[nodiscard]] bool is_decoding() const { return read == demand.prompt.value; }
  [[nodiscard]] std::uint64_t limit() const {
    const Tokens lease = ticket->placement().reserved - demand.prompt;
    return std::min(lease.value / demand.sequences, answer.value_or(lease.value));
  }
};

/// As in `update_slots`: a slot drops its old cells only when its prompt's turn comes, the lowest
/// slot first. Idle slots' cells can be evicted, and so do not count.
class Simulation {
 public:
  Simulation(std::uint64_t seed, bool counts_left_overs)
      : rng_(seed),
        capacity_{.pool = Tokens{pool},
                  .slots = static_cast<std::uint32_t>(rng_.between(2, 8)),
                  .slots_keep_cells = counts_left_overs,
                  .lone_prompt_starts_at_once = true},
        left_over_(capacity_.slots) {
    scheduler_.open(capacity_);
  }

  void run(int steps) {
    for (int step = 0; step < steps || !requests_.empty(); ++step) {
      ASSERT_LT(step, steps + 5000) << "requests never end";
      now_ += 50ms;
      if (step < steps && rng_.one_in(6)) arrive();
      if (step < steps && rng_.one_in(120)) arrive_as_agent();
      if (rng_.one_in(900)) crash();
      for (SimRequest& request : requests_) send(request);
      work();
      scheduler_.advance(now_);
      ASSERT_LE(scheduler_.ledger().reserved().cells.value, pool);
      for (auto request = requests_.begin(); request != requests_.end();) {
        request = has_ended(*request) ? end(request) : std::next(request);
      }
    }
    EXPECT_EQ(ended_, arrived_);
    EXPECT_EQ(scheduler_.ledger().charged(), Tokens{});
    EXPECT_EQ(scheduler_.ledger().running() + scheduler_.waiting(), 0U);
  }

  [[nodiscard]] std::uint64_t peak() const { return peak_; }
  [[nodiscard]] int completed() const { return completed_; }
  [[nodiscard]] int renewals() const { return renewals_; }

 private:
  void arrive() {
    const std::uint64_t prompt = rng_.one_in(3) ? rng_.between(600, 1900) : rng_.between(10, 200);
    const auto sequences = static_cast<std::uint32_t>(rng_.one_in(8) ? rng_.between(2, 3) : 1);
    SimRequest& request = requests_.emplace_back();
    request.demand = {Tokens{prompt}, Tokens{prompt + sequences * rng_.between(1, 40)}, sequences};
    request.demand.probably_cached = rng_.one_in(5);
    if (sequences == 1 && rng_.one_in(10))
      request.demand.slot = static_cast<SlotId>(rng_.between(0, 9));
    submit(request);
  }

  void arrive_as_agent() {
    SimRequest& request = requests_.emplace_back();
    request.demand = {.prompt = Tokens{rng_.between(200, 900)},
                      .need = Tokens{pool},
                      .probably_cached = true,
                      .is_later_turn = !rng_.one_in(4),
                      .can_be_pinned = rng_.one_in(2),
                      .growth = Growth::leased,
                      .may_fail_if_cut = rng_.one_in(8),
                      .reports_first_token = true};
    request.answer = rng_.between(10, rng_.one_in(3) ? 500 : 60);
    request.call = rng_.between(0, *request.answer);
    submit(request);
  }

  void renew(SimRequest& request) {
    const std::uint64_t kept = std::min(request.written, *request.answer - request.call);
    const Tokens cells{request.read + request.written};
    left_over_[request.slots.front()] = cells.value;
    *request.answer -= kept;
    request.demand.prompt += Tokens{kept};
    request.demand.written += Tokens{kept};
    request.demand.least_lease = Tokens{(request.written - kept) * 4};
    request.slots.clear();
    request.has_begun = false;
    request.read = request.written = 0;
    ++request.waits;
    ++renewals_;
    request.ticket->renew(request.demand, cells, now_);
  }

  void submit(SimRequest& request) {
    request.ticket.emplace(
        scheduler_.submit(request.demand, now_, now_, [&request] { ++request.decisions; }));
    request.waits = request.ticket->status() == Status::waiting ? 1 : 0;
    ++arrived_;
  }

  [[nodiscard]] std::vector<std::size_t> free_slots() const {
    std::vector<std::size_t> free;
    for (std::size_t slot = 0; slot < capacity_.slots; ++slot) {
      const auto holds = [&](const SimRequest& request) {
        return std::ranges::count(request.slots, slot) > 0;
      };
      if (std::ranges::none_of(requests_, holds)) free.push_back(slot);
    }
    return free;
  }

  /// Requests reach the engine a little late, and so in any order.
  void send(SimRequest& request) {
    if (request.ticket->status() != Status::admitted || !request.slots.empty() || rng_.one_in(3))
      return;
    const Placement placement = request.ticket->placement();
    for (const SlotId slot : placement.slots_to_clear) left_over_[slot] = 1;
    if (!placement.slots_to_clear.empty()) request.ticket->note_slots_cleared(now_);
    std::vector<std::size_t> free = free_slots();
    ASSERT_GE(free.size(), request.demand.sequences);
    if (placement.slot) {
      if (std::ranges::count(free, *placement.slot) == 0) return;  // The engine defers it.
      free = {*placement.slot};
    }
    while (free.size() > request.demand.sequences) {
      free.erase(free.begin() + static_cast<long>(rng_.between(0, free.size() - 1)));
    }
    request.slots = free;
  }

  void work() {
    std::vector<SimRequest*> running;
    for (SimRequest& request : requests_) {
      if (!request.slots.empty()) running.push_back(&request);
    }
    std::ranges::sort(running, {},
                      [](const SimRequest* request) { return request->slots.front(); });
    std::uint64_t room = batch;
    std::uint64_t cells = 0;
    for (SimRequest* request : running) {
      if (request->is_decoding()) {
        request->written = std::min(request->written + 1, request->limit());
      } else if (room > 0) {
        const std::uint64_t count = std::min(room, request->demand.prompt.value - request->read);
        request->has_begun = true;
        request->read += count;
        room -= count;
      }
      cells += request->read + request->written * request->slots.size();
      for (std::size_t i = request->has_begun ? 1 : 0;
           i < request->slots.size() && request->written == 0; ++i) {
        cells += left_over_[request->slots[i]];
      }
    }
    peak_ = std::max(peak_, cells);
    for (SimRequest* request : running) {
      if (!request->has_begun || rng_.one_in(3)) continue;  // Reports come late too.
      request->ticket->note_progress(
          request->written > 0 ? Progress::decoding : Progress::prefilling, now_);
    }
  }

  bool has_ended(SimRequest& request) {
    const Status status = request.ticket->status();
    if (status != Status::waiting && status != Status::admitted) return true;
    if (status == Status::admitted && request.written == request.limit()) {
      if (request.answer > request.written) {
        renew(request);
        return false;
      }
      const Tokens cells{request.read + request.written};
      request.ticket->note_finished(
          request.demand.sequences == 1 ? std::optional(cells) : std::nullopt, now_);
      ++completed_;
      return true;
    }
    if (!request.steps_until_release && rng_.one_in(request.answer ? 1500 : 150)) {
      request.steps_until_release = request.slots.empty() ? 0 : rng_.between(0, 6);
    }
    return request.steps_until_release && (*request.steps_until_release)-- == 0;
  }

  std::list<SimRequest>::iterator end(std::list<SimRequest>::iterator request) {
    for (std::size_t i = 0; i < request->slots.size(); ++i) {
      if (i == 0 ? request->has_begun : request->written > 0)
        left_over_[request->slots[i]] = request->read + request->written;
    }
    EXPECT_EQ(request->decisions,
              request->waits - (request->ticket->status() == Status::waiting ? 1 : 0));
    ++ended_;
    return requests_.erase(request);
  }

  void crash() {
    scheduler_.close();
    while (!requests_.empty()) end(requests_.begin());
    std::ranges::fill(left_over_, 0);
    scheduler_.open(capacity_);
  }

  Random rng_;
  Capacity capacity_;
  std::vector<std::uint64_t> left_over_;
  Scheduler scheduler_{{.size = 16, .timeout = 20s}};
  std::list<SimRequest> requests_;
  Instant now_;
  std::uint64_t peak_ = 0;
  int arrived_ = 0;
  int ended_ = 0;
  int completed_ = 0;
  int renewals_ = 0;
};

TEST(Simulation, ThePoolIsNeverExceededAndEveryRequestEndsOnce) {
  int renewals = 0;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    Simulation simulation(seed, /*counts_left_overs=*/true);
    simulation.run(2000);
    EXPECT_LE(simulation.peak(), pool) << "seed " << seed;
    EXPECT_GT(simulation.completed(), 50) << "seed " << seed;
    renewals += simulation.renewals();
  }
  EXPECT_GT(renewals, 40);
}

TEST(Simulation, APlainSumOfTokensWouldOverflowIt) {
  Simulation simulation(1, /*counts_left_overs=*/false);
  simulation.run(2000);
  EXPECT_GT(simulation.peak(), pool);
}

}  // namespace
}  // namespace oomless::admission
