#include "admission/scheduler.h"

#include <optional>

#include "support.h"

namespace oomless::admission {
namespace {

using namespace std::chrono_literals;

class Queue : public testing::Test {
 protected:
  Queue() { scheduler.open({.pool = Tokens{1000}, .slots = 4}); }

  Ticket ask(std::uint64_t need, const SchedulingHints& hints = {}) {
    return scheduler.submit({.prompt = Tokens{need / 2}, .need = Tokens{need}}, now, now, {},
                            hints);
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

TEST_F(Queue, AFullQueueGivesWayToAHigherPriorityAndToAnotherTenant) {
  const Ticket running = ask(1000);
  const Ticket first = ask(1);
  const Ticket second = ask(1);
  const Ticket other_tenant = ask(1, {.tenant = 7});
  EXPECT_EQ(second.status(), Status::queue_full);
  const Ticket urgent = ask(1, {.priority = 1});
  EXPECT_EQ(first.status(), Status::queue_full);
  EXPECT_EQ(other_tenant.status(), Status::waiting);
  EXPECT_EQ(urgent.status(), Status::waiting);
}

TEST_F(Queue, ADeadlineThatCannotBeMetIsRefusedAtOnce) {
  for (int i = 0; i < 8; ++i) {
    Ticket timed = ask(1000);
    timed.note_finished(std::nullopt, now += 5s);
  }
  const Ticket running = ask(1000);
  const Ticket ahead = ask(1000);
  EXPECT_EQ(ask(1000, {.max_wait = 4s}).status(), Status::too_late);
  EXPECT_EQ(ask(1000, {.max_wait = 6s}).status(), Status::waiting);
  EXPECT_EQ(ask(1000, {.priority = 1, .max_wait = 4s}).status(), Status::waiting);
}

TEST_F(Queue, APausedRequestGoesFirstAndHasNoDeadline) {
  const Demand chat{.prompt = Tokens{100}, .need = Tokens{1000}, .growth = Growth::leased};
  Ticket paused = scheduler.submit(chat, now, now, {});
  const Tokens lease = paused.placement().reserved;
  ASSERT_LT(lease, chat.need);
  std::optional<Ticket> other(ask(1000 - lease.value));
  Demand rest = chat;
  rest.prompt = lease;
  rest.written = lease - chat.prompt;
  paused.renew(rest, lease, now);
  EXPECT_EQ(scheduler.paused(), 1);
  scheduler.advance(now += 1h);
  const Ticket newcomer = ask(1, {.priority = 9});
  EXPECT_EQ(newcomer.status(), Status::waiting);
  scheduler.drain();
  other.reset();
  EXPECT_EQ(paused.status(), Status::admitted);
}

TEST_F(Queue, LeasesLeaveRoomForMorePromptsOfTheSameSize) {
  scheduler.open({.pool = Tokens{131072}, .slots = 4});
  const Demand agent{.prompt = Tokens{30000}, .need = Tokens{62000}, .growth = Growth::leased};
  std::vector<Ticket> agents;
  agents.reserve(4);
  for (int i = 0; i < 4; ++i) {
    const Ticket& ticket = agents.emplace_back(scheduler.submit(agent, now, now, {}));
    ASSERT_EQ(ticket.status(), Status::admitted);
    EXPECT_EQ(ticket.placement().reserved, Tokens{32768});
  }
}

TEST_F(Queue, ALaterTurnGoesBeforeANewPromptButNotForLong) {
  for (const Duration waited : {1s, 4s}) {
    std::optional<Ticket> running(ask(1000));
    const Ticket fresh = ask(1000);
    now += waited;
    const Ticket turn = scheduler.submit(
        {.prompt = Tokens{900}, .need = Tokens{1000}, .is_later_turn = true}, now, now, {});
    running.reset();
    EXPECT_EQ((waited == 1s ? turn : fresh).status(), Status::admitted);
  }
}

TEST_F(Queue, SilenceIsAStallOnlyBeyondWhatTheWorkExplains) {
  Ticket ticket = scheduler.submit(
      {.prompt = Tokens{800}, .need = Tokens{900}, .reports_each_token = true}, now, now, {});
  EXPECT_FALSE(scheduler.is_stalled(now + 60s, 30s));
  EXPECT_TRUE(scheduler.is_stalled(now + 10min, 30s));
  ticket.note_progress(Progress::decoding, now += 60s);
  EXPECT_FALSE(scheduler.is_stalled(now + 29s, 30s));
  EXPECT_TRUE(scheduler.is_stalled(now + 31s, 30s));
}

TEST_F(Queue, StepsThatAreSeenReplaceTheAllowanceForHiddenOutput) {
  const Ticket whole = scheduler.submit({.prompt = Tokens{40}, .need = Tokens{900}}, now, now, {});
  EXPECT_FALSE(scheduler.is_stalled(now + 15min, 30s));
  EXPECT_FALSE(scheduler.is_stalled(now + 39s, 30s, Instant()));
  EXPECT_TRUE(scheduler.is_stalled(now + 41s, 30s, Instant()));
  EXPECT_FALSE(scheduler.is_stalled(now + 10h, 30s, now + 10h - 39s));
}

TEST_F(Queue, NoWorkExplainsSilenceWithoutEnd) {
  scheduler.open({.pool = Tokens{1'000'000}});
  const Ticket huge =
      scheduler.submit({.prompt = Tokens{100'000}, .need = Tokens{900'000}}, now, now, {});
  EXPECT_FALSE(scheduler.is_stalled(now + 17min, 30s, now));
  EXPECT_TRUE(scheduler.is_stalled(now + 18min, 30s, now));
  EXPECT_FALSE(scheduler.is_stalled(now + 58min, 30s));
  EXPECT_TRUE(scheduler.is_stalled(now + 60min, 30s));
}

TEST_F(Queue, AQuickEngineIsGivenLessTimeToRead) {
  const Demand document{.prompt = Tokens{800}, .need = Tokens{900}, .reports_each_token = true};
  for (int i = 0; i < 8; ++i) {
    Ticket timed = scheduler.submit(document, now, now, {});
    timed.note_progress(Progress::decoding, now += i == 0 ? 1s : 1ms);
  }
  const Ticket unread = scheduler.submit(document, now, now, {});
  EXPECT_FALSE(scheduler.is_stalled(now + 45s, 30s));  // The cached prompts do not count.
  EXPECT_TRUE(scheduler.is_stalled(now + 60s, 30s));
}

TEST_F(Queue, SlotsThatMayBeFullAreScrubbedSoThatChatsOverlap) {
  scheduler.open(
      {.pool = Tokens{1000}, .slots = 4, .slots_keep_cells = true, .left_over = Tokens{1000}});
  Ticket first = ask(100);
  const Ticket second = ask(100);
  EXPECT_EQ(first.placement().slots_to_clear.size(), 4U);
  EXPECT_EQ(second.status(), Status::waiting);
  first.note_slots_cleared(now);
  EXPECT_EQ(second.status(), Status::admitted);
}

TEST_F(Queue, AnImageWaitsForIdleSlotsToBeClearedUnlessTheEngineDoesThat) {
  for (const std::optional<bool> saves : {std::optional<bool>(), {false}, {true}}) {
    scheduler.open({.pool = Tokens{1000},
                    .slots = 4,
                    .slots_keep_cells = true,
                    .lone_prompt_starts_at_once = true,
                    .saves_idle_slots = saves});
    std::optional<Ticket> chat(ask(100));
    chat->note_progress(Progress::decoding, now);
    ask(800).note_finished(Tokens{800}, now);
    const Demand demand{
        .prompt = Tokens{400}, .need = Tokens{410}, .has_media = true, .can_be_pinned = false};
    const Ticket image = scheduler.submit(demand, now, now, {});
    EXPECT_EQ(image.status(), saves == true ? Status::admitted : Status::waiting);
    chat.reset();
    EXPECT_EQ(image.status(), Status::admitted);
    EXPECT_EQ(image.placement().slots_to_clear.empty(), saves == true);
  }
}

TEST_F(Queue, AHoldThatLastsLetsOneRunAtATime) {
  scheduler.hold(true, now);
  const Ticket first = ask(1);
  const Ticket second = ask(1);
  EXPECT_EQ(first.status(), Status::waiting);
  scheduler.advance(now += 11s);
  EXPECT_EQ(first.status(), Status::admitted);
  EXPECT_EQ(second.status(), Status::waiting);
  scheduler.hold(false, now);
  EXPECT_EQ(second.status(), Status::admitted);
}

TEST_F(Queue, ALongPromptWaitsUntilTheLastHasBeenReadAndAChatDoesNot) {
  scheduler.open({.pool = Tokens{10000}, .slots = 4});
  const auto read = [&](std::uint64_t prompt) {
    return scheduler.submit(
        {.prompt = Tokens{prompt}, .need = Tokens{prompt + 9}, .reports_first_token = true}, now,
        now, {});
  };
  Ticket first = read(2000);
  const Ticket second = read(2000);
  EXPECT_EQ(second.status(), Status::waiting);
  EXPECT_EQ(read(100).status(), Status::admitted);
  first.note_progress(Progress::decoding, now += 20ms);
  EXPECT_EQ(second.status(), Status::admitted);
  EXPECT_EQ(read(2000).status(), Status::admitted);  // At that rate there is nothing to pace.
}

TEST_F(Queue, PromptsThatBeginAlikeArePacedOnlyAmongChats) {
  scheduler.open({.pool = Tokens{10000}, .slots = 4});
  const Demand agent{.prompt = Tokens{2000},
                     .need = Tokens{2009},
                     .probably_cached = true,
                     .reports_first_token = true};
  const Ticket first = scheduler.submit(agent, now, now, {});
  EXPECT_EQ(scheduler.submit(agent, now, now, {}).status(), Status::admitted);
  EXPECT_EQ(ask(100).status(), Status::admitted);
  EXPECT_EQ(scheduler.submit(agent, now, now, {}).status(), Status::waiting);
}

TEST(Forecast, ThePeakIsLessThanTheSumOfPeaks) {
  EXPECT_EQ(peak_of({{Tokens{500}, Tokens{10}}, {Tokens{100}, Tokens{300}}}), Tokens{620});
  OutputLengths lengths;
  for (std::uint64_t length = 1; length <= 101; ++length) lengths.learn(Tokens{length});
  EXPECT_EQ(lengths.remaining({}, 0.5), Tokens{51});
  EXPECT_EQ(lengths.remaining(Tokens{80}, 0.5), Tokens{11});
}

}  // namespace
}  // namespace oomless::admission
