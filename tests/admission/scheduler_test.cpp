#include "admission/scheduler.h"

#include <optional>

#include "support.h"

namespace oomless::admission {
namespace {

using namespace std::chrono_literals;

class Queue : public testing::Test {
 protected:
  Queue() { scheduler.open({.pool = Tokens{1000}, .slots = 4}); }

  Ticket ask(std::uint64_t need) {
    return scheduler.submit({.prompt = Tokens{need / 2}, .need = Tokens{need}}, now, now, {});
  }

  Scheduler scheduler{{.size = 2, .timeout = 60s}};
  Instant now;
};

TEST_F(Queue, EachRefusalHasItsOwnStatus) {
  EXPECT_EQ(ask(1001).status(), Status::too_large);
  const Ticket running = ask(1000);
  const Ticket first = ask(1);
  now += 30s;
  const Ticket second = ask(1);
  EXPECT_EQ(ask(1).status(), Status::queue_full);
  scheduler.advance(now + 30s);
  EXPECT_EQ(first.status(), Status::timed_out);
  scheduler.close();
  EXPECT_EQ(second.status(), Status::closed);
  EXPECT_EQ(running.status(), Status::admitted);
}

TEST_F(Queue, ShortRequestsPassALongOneButDoNotStarveIt) {
  std::optional<Ticket> older(ask(300));
  const Ticket long_one = ask(900);
  int passed = 0;
  // Each short request arrives before the last has ended, so the pool is never empty by itself.
  for (; long_one.status() == Status::waiting && passed < 100; ++passed, now += 500ms) {
    Ticket newer = ask(300);
    older.emplace(std::move(newer));
  }
  EXPECT_EQ(long_one.status(), Status::admitted);
  EXPECT_GT(passed, 2);
  EXPECT_LT(passed, 10);
}

TEST_F(Queue, RetryAfterFollowsTheBacklogUpToAMinute) {
  Ticket done = ask(1000);
  done.note_finished(std::nullopt, now + 25s);
  EXPECT_EQ(scheduler.retry_after(), 25s);
  const Ticket first = ask(1);
  const Ticket second = ask(1);
  EXPECT_EQ(scheduler.retry_after(), 60s);
}

}  // namespace
}  // namespace oomless::admission
