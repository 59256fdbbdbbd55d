#include "gateway/upstream/discovery.h"

#include "protocol/engines.h"
#include "support.h"

namespace oomless::gateway {
namespace {

Discovered<> examined(const FakeServer& routes, const ModelOptions& options = {}) {
  return ask_fake(routes, [&](engine::ServerReplies& server) {
    return examine_server(options, {{"127.0.0.1", 1}}, server);
  });
}

TEST(Discovery, AnEngineThatPreemptsGetsReservationsThatGrow) {
  EXPECT_EQ(examined(fake_vllm_server()).value().limits.growth, admission::Growth::evictable);
  const ModelOptions no_pause{.limits = {.overrides = {.reserves_in_full = true}}};
  EXPECT_EQ(examined(fake_vllm_server(), no_pause).value().limits.growth, admission::Growth::none);
}

TEST(Discovery, AnEnvelopeOnlyLowersWhatTheEngineReports) {
  ModelOptions options{.approved = envelope::Limits{Tokens{5000}, Tokens{9000}, 3}};
  EffectiveLimits limits = examined(fake_vllm_server(), options).value().limits;
  EXPECT_EQ(limits.capacity.pool, Tokens{5000});
  EXPECT_EQ(limits.window, Tokens{4096});
  EXPECT_EQ(limits.capacity.slots, 3U);

  options.limits.overrides.kv_tokens = Tokens{7000};
  limits = examined(fake_vllm_server(), options).value().limits;
  EXPECT_EQ(limits.capacity.pool, Tokens{7000});
}

TEST(Discovery, AServerThatIsNotKnownNeedsItsPoolNamed) {
  const FakeServer plain{{"/v1/models", R"({"data":[]})"}};
  EXPECT_TRUE(contains(examined(plain).error().advice, "--engine generic --kv-tokens N"));
  const Discovery found =
      examined(plain, {.limits = {.overrides = {.kv_tokens = Tokens{800}}}}).value();
  EXPECT_EQ(found.engine, &engine::generic_engine());
  EXPECT_EQ(found.limits.capacity.pool, Tokens{800});
}

}  // namespace
}  // namespace oomless::gateway
