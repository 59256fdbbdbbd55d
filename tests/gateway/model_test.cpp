#include <array>

#include "gateway/memory_budget.h"
#include "gateway/setup.h"
#include "support.h"

namespace oomless::gateway {
namespace {

using admission::Status;

constexpr Instant start_time = Instant() + std::chrono::hours(1);

ModelOptions replicas(std::uint16_t count) {
  ModelOptions options;
  for (std::uint16_t port = 1; port <= count; ++port)
    options.upstreams.push_back({{"127.0.0.1", port}});
  return options;
}

void open_all(Model& model) {
  for (Backend& backend : model.backends()) backend.scheduler.open({Tokens{1000}, 8});
}

admission::Ticket submit_to(Backend& backend, std::uint64_t tokens) {
  return backend.scheduler.submit({.need = Tokens{tokens}}, start_time, start_time, [] {});
}

TEST(Model, PicksTheReadyReplicaWithTheLeastLoad) {
  Model model(replicas(2));
  EXPECT_FALSE(model.is_ready());
  EXPECT_EQ(model.pick_backend("", {}), nullptr);

  open_all(model);
  Backend& busy = model.backends()[0];
  Backend& idle = model.backends()[1];
  const admission::Ticket running = submit_to(busy, 100);
  EXPECT_EQ(model.pick_backend("", {}), &idle);
  EXPECT_EQ(model.pick_backend("", std::array{&idle}), &busy);
  EXPECT_EQ(model.pick_backend("", std::array{&idle, &busy}), nullptr);
  idle.scheduler.close();
  EXPECT_EQ(model.pick_backend("", {}), &busy);
}

TEST(Model, ACachedPrefixOutweighsALittleLoadOnly) {
  Model model(replicas(2));
  open_all(model);
  Backend& warm = model.backends()[0];
  EXPECT_FALSE(warm.prefixes.insert("You are"));
  const admission::Ticket little = submit_to(warm, 100);
  EXPECT_EQ(model.pick_backend("You are", {}), &warm);
  const admission::Ticket more = submit_to(warm, 400);
  EXPECT_EQ(model.pick_backend("You are", {}), &model.backends()[1]);
}

TEST(MemoryBudget, HoldsEveryModelFromNearItsLimitUntilMemoryIsGivenBack) {
  MemoryBudget budget;
  open_all(budget.add(replicas(1)));
  open_all(budget.add(replicas(2)));
  ASSERT_EQ(budget.backends().size(), 3U);
  budget.set_limit(Bytes{1000});
  EXPECT_FALSE(budget.update(Bytes{940}, start_time));
  EXPECT_TRUE(budget.update(Bytes{960}, start_time));

  std::vector<admission::Ticket> tickets;
  for (Backend* backend : budget.backends()) tickets.push_back(submit_to(*backend, 10));
  EXPECT_FALSE(budget.update(Bytes{920}, start_time));
  for (const admission::Ticket& ticket : tickets) EXPECT_EQ(ticket.status(), Status::waiting);
  EXPECT_TRUE(budget.update(Bytes{880}, start_time));
  for (const admission::Ticket& ticket : tickets) EXPECT_EQ(ticket.status(), Status::admitted);
}

TEST(MemoryBudget, HoldsUntilNeitherTheHostNorAGpuIsShort) {
  MemoryBudget budget;
  open_all(budget.add(replicas(1)));
  budget.set_limit(Bytes{1000});
  EXPECT_TRUE(budget.update_gpu(true, start_time));
  const admission::Ticket ticket = submit_to(*budget.backends().front(), 10);
  EXPECT_TRUE(budget.update(Bytes{960}, start_time));
  EXPECT_TRUE(budget.update(Bytes{100}, start_time));
  EXPECT_EQ(ticket.status(), Status::waiting);
  EXPECT_TRUE(budget.update_gpu(false, start_time));
  EXPECT_EQ(ticket.status(), Status::admitted);
}

TEST(MemoryBudget, IsNotShortWhileItsUseCannotBeRead) {
  MemoryBudget budget;
  budget.set_limit(Bytes{1000});
  ASSERT_TRUE(budget.update(Bytes{1000}, start_time));
  EXPECT_TRUE(budget.update(std::nullopt, start_time));
  EXPECT_FALSE(budget.is_short());
  EXPECT_FALSE(budget.in_use());
}

TEST(FrontUpstreams, RejectsAnUpstreamThatIsGivenTwiceOrIsTheGateway) {
  Options options;
  ModelOptions model = replicas(2);
  ASSERT_TRUE(front_upstreams(options, model));
  EXPECT_EQ(options.listen.to_string(), "127.0.0.1:8800");
  model.upstreams.push_back(model.upstreams.front());
  EXPECT_TRUE(fails_with(front_upstreams(options, model), "given twice"));
  model.upstreams = {{options.listen}};
  EXPECT_TRUE(fails_with(front_upstreams(options, model), "the gateway's own address"));
}

}  // namespace
}  // namespace oomless::gateway
