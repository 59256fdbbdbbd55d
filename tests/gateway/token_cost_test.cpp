#include "gateway/request/token_cost.h"

#include "protocol/engines.h"
#include "protocol/openai/api.h"
#include "support.h"

namespace oomless::gateway {
namespace {

using engine::ServingConfig;
using protocol::Request;

constexpr const protocol::Endpoint* chat = &protocol::openai::chat;
constexpr Tokens slot_window{1000};

EffectiveLimits limits_of(std::string_view name, const engine::Reported& reported,
                          const ModelLimits& given, const ServingConfig& config = {}) {
  const engine::EngineProtocol& protocol = protocol_of(name);
  return effective_limits(protocol.capacity(reported, config, given.overrides), protocol.traits(),
                          {.serving = config, .limits = given});
}

EffectiveLimits four_slots(const ModelLimits& given, const ServingConfig& config = {}) {
  return limits_of("llama.cpp", {.window = slot_window, .slots = 4}, given, config);
}

TEST(EffectiveLimits, ThePoolFollowsTheCommand) {
  EXPECT_EQ(four_slots({}).capacity.pool, Tokens{1000});
  EXPECT_EQ(four_slots({}, {.pool = Tokens{2500}}).capacity.pool, Tokens{2500});
  const EffectiveLimits apart = four_slots({}, {.shared_pool = false});
  EXPECT_EQ(apart.capacity.pool, Tokens{4000});
  EXPECT_FALSE(apart.capacity.slots_keep_cells);
}

TEST(TokenCost, IsThePromptPlusEachChoicesLimit) {
  const Request request{.endpoint = chat, .limit = Tokens{50}, .choices = 3};
  const TokenCost cost = token_cost(four_slots({}), request, {{{Tokens{100}}}}).value();
  EXPECT_EQ(cost.demand.need, Tokens{250});
  EXPECT_FALSE(cost.limit);
}

TEST(TokenCost, AnUpperBoundRefusesNothing) {
  const EffectiveLimits limits =
      limits_of("generic", {}, {.overrides = {.kv_tokens = Tokens{1000}}});
  const PromptSize bound{Tokens{5000}, PromptSize::Is::at_most};
  EXPECT_EQ(token_cost(limits, {chat}, {&bound, 1}).value().demand.need, Tokens{1000});
}

TEST(TokenCost, APromptThatIsNotCountedMayFillTheEnginesOwnWindow) {
  const EffectiveLimits limits = four_slots({.overrides = {.max_context = Tokens{200}}});
  const PromptSize bound{Tokens{5000}, PromptSize::Is::at_most};
  EXPECT_EQ(token_cost(limits, {chat}, {&bound, 1}).value().demand.need, Tokens{1000});
}

TEST(TokenCost, ACloseBoundRefusesNothingAndChangesNoLimit) {
  Random rng(2);
  const auto perhaps = [&](std::uint64_t most) {
    return rng.one_in(2) ? std::nullopt : std::optional(Tokens{rng.between(1, most)});
  };
  int compared = 0;
  for (int round = 0; round < 5000; ++round) {
    const EffectiveLimits limits =
        four_slots({.overrides = {.max_context = perhaps(1500)}, .max_output = perhaps(600)},
                   {.pool = perhaps(3000), .default_limit = perhaps(300)});
    const Request request{.endpoint = chat, .limit = perhaps(1200), .choices = rng.between(1, 2)};
    const Tokens prompt{rng.between(1, 900)};
    const PromptSize bound{prompt + Tokens{rng.between(0, 300)}, PromptSize::Is::close_bound};
    if (!can_stand_in(limits, request, bound.tokens)) continue;
    ++compared;
    const TokenCost exact = token_cost(limits, request, {{{prompt}}}).value();
    const TokenCost bounded = token_cost(limits, request, {&bound, 1}).value();
    ASSERT_EQ(bounded.limit, exact.limit);
    ASSERT_GE(bounded.demand.need, exact.demand.need);
  }
  EXPECT_GT(compared, 1000);
}

TEST(TokenCost, LogprobsCostTheSameAfterAnyBound) {
  const EffectiveLimits limits = four_slots({});
  for (const std::uint64_t size : {10U, 5000U}) {
    const PromptSize bound{Tokens{size}, PromptSize::Is::at_most};
    const Request request{.endpoint = chat, .limit = Tokens{100}, .logprobs = 10};
    EXPECT_EQ(token_cost(limits, request, {&bound, 1}).value().demand.scratch, Bytes{1'200'000});
  }
}

TEST(TokenCost, CoversAllThatTheEngineCanThenHold) {
  Random rng(1);
  const auto perhaps = [&](std::uint64_t most) {
    return rng.one_in(2) ? std::nullopt : std::optional(Tokens{rng.between(1, most)});
  };
  int granted = 0;
  for (int round = 0; round < 20000; ++round) {
    const ModelLimits given{.overrides = {.max_context = perhaps(1500)},
                            .max_output = perhaps(600)};
    const ServingConfig config{.pool = perhaps(3000), .default_limit = perhaps(300)};
    const EffectiveLimits limits = four_slots(given, config);
    const Request request{.endpoint = chat, .limit = perhaps(1200), .choices = rng.between(1, 4)};
    const Tokens prompt{rng.between(1, 1100)};
    if (!check_output_cap(limits, "max_tokens", request.limit)) continue;
    const HttpResult<TokenCost> cost = token_cost(limits, request, {{{prompt}}});
    if (!cost) continue;
    ++granted;
    const Tokens limit =
        cost->limit.value_or(request.limit.value_or(config.default_limit.value_or(Tokens::max())));
    const Tokens output = std::min(limit, slot_window - prompt);
    ASSERT_LE(prompt + output * request.choices, cost->demand.need);
    ASSERT_LE(cost->demand.need, limits.capacity.pool);
    ASSERT_LE(prompt + output, limits.window);
    ASSERT_LE(output, limits.max_output.value_or(Tokens::max()));
  }
  EXPECT_GT(granted, 5000);
}

}  // namespace
}  // namespace oomless::gateway
