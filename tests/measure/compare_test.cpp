#include "measure/compare/compare.h"

#include "support.h"

namespace oomless::compare {
namespace {

using envelope::Envelope;

/// Each wave is up to 30% off.
Envelope run_with(double slowness, std::uint64_t cells, Random& rng) {
  Envelope run{.complete = true, .limits = envelope::Limits{{8000}, {8000}, 4}};
  for (std::uint64_t i = 1; i <= cells; ++i) {
    envelope::Cell cell{
        .prompt_tokens = {500 * i}, .concurrency = 1, .status = envelope::Status::approved};
    for (int wave = 0; wave < 3; ++wave)
      cell.wave_ttft_s.push_back(slowness * double(i) * 0.01 * double(rng.between(70, 130)));
    run.cells.push_back(cell);
  }
  return envelope::from_json(to_json(run)).value();
}

TEST(Compare, NoiseIsNoRegressionAndHalfAsSlowAgainIs) {
  Random rng(9);
  for (int round = 0; round < 100; ++round) {
    const Envelope before = run_with(1, 12, rng);
    EXPECT_TRUE(compare(before, run_with(1, 12, rng), 0.2).regressions.empty());
    EXPECT_FALSE(compare(before, run_with(1.5, 12, rng), 0.2).regressions.empty());
  }
}

TEST(Compare, CapacityMemoryAndAnswersRegressAndTwoChangesAreWarnedOf) {
  Random rng(1);
  Envelope before = run_with(1, 4, rng);
  before.setup = {.engine = "vllm", .release = "0.19.0", .flags = {{{"--max-num-seqs", "4"}}}};
  before.memory.peak_gpu_bytes = gibibytes(10);
  before.quality = {"file", {true, true}, {"a", "b"}};
  Envelope after = before;
  EXPECT_TRUE(compare(before, after, 0.2).regressions.empty());
  after.setup = {.engine = "vllm", .release = "0.20.0", .flags = {{{"--max-num-seqs", "2"}}}};
  after.limits->max_sequences = 2;
  after.memory.peak_gpu_bytes = gibibytes(13);
  after.quality = {"file", {true, false}, {"a", "c"}};
  const Comparison found = compare(before, after, 0.2);
  EXPECT_EQ(found.regressions.size(), 3U);
  EXPECT_TRUE(contains(found.warnings.at(0), "2 things changed"));
  std::swap(before, after);
  EXPECT_TRUE(compare(before, after, 0.2).regressions.empty());
}

TEST(Envelope, AFaultIsNamedByItsField) {
  const std::string start = R"({"schema":"oomless.envelope/1",)";
  EXPECT_TRUE(fails_with(envelope::from_json(start + R"("cells":[{},{"failed":-1}]})"),
                         "cells: item 2: failed"));
  EXPECT_TRUE(fails_with(
      envelope::from_json(start + R"("a":)" + std::string(99, '[') + std::string(99, ']') + "}"),
      "nested"));
  EXPECT_TRUE(
      fails_with(envelope::from_json(R"({"schema":"oomless.envelope/2"})"), "this release reads"));
  EXPECT_TRUE(envelope::from_json(start + R"("added_later":1})"));
}

}  // namespace
}  // namespace oomless::compare
