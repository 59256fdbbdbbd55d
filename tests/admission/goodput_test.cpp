#include <vector>

#include "admission/replay.h"
#include "support.h"

namespace oomless::admission {
namespace {

TEST(Goodput, LeasesLoseLittleToKnowingTheLengthsAndFailNothing) {
  for (const std::uint64_t seed : {1U, 2U}) {
    Random rng(seed);
    std::vector<Arrival> trace;
    for (double seconds = 0; trace.size() < 300;) {
      seconds += static_cast<double>(rng.between(0, 100));
      trace.push_back({seconds, rng.between(20, rng.one_in(4) ? 12000 : 2000),
                       rng.between(1, rng.one_in(20) ? 1500 : 200)});
    }
    const double stretch = sustainable_stretch(trace) / 1.2;
    const Outcome oracle = replay(trace, Policy::oracle, stretch);
    const Outcome leased = replay(trace, Policy::leased, stretch);
    EXPECT_EQ(leased.failed + leased.overflows, 0) << seed;
    EXPECT_GE(leased.good * 10, oracle.good * 9) << seed;
    EXPECT_LT(replay(trace, Policy::strict, stretch).good, leased.good) << seed;
  }
}

TEST(Goodput, AnswersFarLongerThanAnySeenAreAllCompleted) {
  std::vector<Arrival> trace(20, {0, 100, 10});
  trace.resize(26, {60, 7000, 6000});
  const Outcome outcome = replay(trace, Policy::leased, 1);
  EXPECT_GT(outcome.pauses, 0);
  EXPECT_EQ(outcome.completed, trace.size());
  EXPECT_EQ(outcome.overflows, 0);
}

}  // namespace
}  // namespace oomless::admission
