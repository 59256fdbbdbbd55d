#include "measure/search/search.h"

#include <algorithm>

#include "measure/search/statistics.h"
#include "support.h"

namespace oomless::measure {
namespace {

using envelope::Cell;
using envelope::Status;

/// An engine whose requests all fail when they outgrow its pool together.
Trial engine_with(Tokens pool, Tokens window, envelope::Envelope& run) {
  return [=, &run](Tokens prompt, Tokens output, std::uint64_t count) {
    Cell cell{.prompt_tokens = prompt,
              .output_tokens = output,
              .concurrency = count,
              .status = Status::approved,
              .completed = count,
              .overlap = count,
              .held_tokens = (prompt + output) * count};
    if (cell.held_tokens > pool) cell.status = Status::failed;
    if (cell.context() > window) cell.status = Status::rejected;
    return run.cells.emplace_back(cell);
  };
}

TEST(Search, FindsAnyPoolFromAnyGuessAndNeverClimbsPastAFailure) {
  Random rng(5);
  for (int round = 0; round < 300; ++round) {
    const Tokens window{rng.between(2000, 100'000)};
    const Tokens pool = scaled(window, 0.1 * double(rng.between(10, 60)));
    envelope::Envelope run{.setup = {.max_sequences = 8}};
    if (rng.one_in(2)) run.setup.max_context = window;
    if (rng.one_in(2)) run.setup.kv_tokens = scaled(pool, 0.01 * double(rng.between(30, 300)));
    search({}, run.setup, engine_with(pool, window, run), [](double /*share*/) {});

    const envelope::Limits limits = approved_limits(run).value();
    EXPECT_LE(limits.kv_tokens, pool);
    EXPECT_GE(limits.kv_tokens, scaled(pool, 0.93)) << round;
    EXPECT_LE(limits.max_context, window);
    EXPECT_GE(limits.max_context, scaled(window, 0.93)) << round;
    EXPECT_LT(run.cells.size(), 60U);
    for (auto cell = run.cells.begin(); cell != run.cells.end(); ++cell) {
      EXPECT_TRUE(std::none_of(run.cells.begin(), cell, [&](const Cell& earlier) {
        return earlier.went_wrong() && earlier.concurrency <= cell->concurrency &&
               earlier.context() < cell->context();
      })) << round;
    }
  }
}

TEST(Limits, HoldNoLoadThatWentWrong) {
  const auto cell = [](std::uint64_t count, std::uint64_t prompt, Status status) {
    return Cell{.prompt_tokens = {prompt},
                .concurrency = count,
                .status = status,
                .completed = count,
                .held_tokens = Tokens{prompt} * count};
  };
  // Eight short ones are fine, but with them eight of 1,000 would be let in.
  const envelope::Envelope run{
      .cells = {cell(1, 8000, Status::approved), cell(2, 4000, Status::approved),
                cell(8, 100, Status::approved), cell(8, 1000, Status::degraded)}};
  EXPECT_EQ(approved_limits(run).value().max_sequences, 2U);
  EXPECT_EQ(approved_limits(run).value().kv_tokens, Tokens{8000});
}

TEST(Tally, KeepsFailuresOutOfTheTimes) {
  Wave wave{.seconds = 1};
  for (int i = 1; i <= 20; ++i)
    wave.results.push_back({RequestResult::Kind::completed, "", 0.1 * i, 10});
  Cell cell;
  summarize({&wave, 1}, parse_slo("ttft=1.5s").value(), cell);
  EXPECT_EQ(cell.status, Status::degraded);
  wave.results.push_back({RequestResult::Kind::failed, "status 500", 99, 99});
  summarize({&wave, 1}, {}, cell = {});
  EXPECT_EQ(cell.status, Status::failed);
  EXPECT_EQ(cell.samples, 20U);
  EXPECT_NEAR(cell.ttft_p95_s.value(), 1.9, 1e-9);
}

}  // namespace
}  // namespace oomless::measure
