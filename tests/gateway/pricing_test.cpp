#include "gateway/pricing.h"

#include "support.h"

namespace oomless::gateway {
namespace {

using engine::llama_cpp::Behaviour;
using engine::llama_cpp::Properties;
using engine::openai::Request;

constexpr Properties four_slots{Tokens{1000}, 4};

TEST(Terms, ThePoolFollowsTheCommand) {
  EXPECT_EQ(make_terms({}, Behaviour{}, four_slots).capacity.pool, Tokens{1000});
  EXPECT_EQ(make_terms({}, {.pool = Tokens{2500}}, four_slots).capacity.pool, Tokens{2500});
  const Terms apart = make_terms({}, {.shared_pool = false}, four_slots);
  EXPECT_EQ(apart.capacity.pool, Tokens{4000});
  EXPECT_FALSE(apart.capacity.slots_keep_cells);
}

TEST(Price, IsThePromptPlusEachChoicesLimit) {
  const Request request{.limit = Tokens{50}, .choices = 3};
  const Price cost =
      price(make_terms({}, Behaviour{}, four_slots), request, {{{Tokens{100}}}}).value();
  EXPECT_EQ(cost.demand.need, Tokens{250});
  EXPECT_FALSE(cost.limit);
}

TEST(Price, AnUpperBoundRefusesNothing) {
  std::vector<std::string> assumptions;
  const Terms terms =
      make_terms({.kv_tokens = Tokens{1000}}, engine::Kind::generic, {}, assumptions);
  const PromptSize bound{Tokens{5000}, PromptSize::Is::at_most};
  EXPECT_EQ(price(terms, {}, {&bound, 1}).value().demand.need, Tokens{1000});
}

TEST(Price, APromptThatIsNotCountedMayFillTheEnginesOwnWindow) {
  const Terms terms = make_terms({.max_context = Tokens{200}}, Behaviour{}, four_slots);
  const PromptSize bound{Tokens{5000}, PromptSize::Is::at_most};
  EXPECT_EQ(price(terms, {}, {&bound, 1}).value().demand.need, Tokens{1000});
}

TEST(Price, LogprobsCostTheSameAfterAnyBound) {
  const Terms terms = make_terms({}, Behaviour{}, four_slots);
  for (const std::uint64_t size : {10, 5000}) {
    const PromptSize bound{Tokens{size}, PromptSize::Is::at_most};
    const Request request{.limit = Tokens{100}, .logprobs = 10};
    EXPECT_EQ(price(terms, request, {&bound, 1}).value().demand.scratch, Bytes{1'200'000});
  }
}

TEST(Price, CoversAllThatTheEngineCanThenHold) {
  Dice dice(1);
  const auto perhaps = [&](std::uint64_t most) {
    return dice.one_in(2) ? std::nullopt : std::optional(Tokens{dice.between(1, most)});
  };
  int granted = 0;
  for (int round = 0; round < 20000; ++round) {
    const Limits limits{.max_context = perhaps(1500), .max_output = perhaps(600)};
    const Behaviour behaviour{.pool = perhaps(3000), .default_limit = perhaps(300)};
    const Terms terms = make_terms(limits, behaviour, four_slots);
    const Request request{.limit = perhaps(1200), .choices = dice.between(1, 4)};
    const Tokens prompt{dice.between(1, 1100)};
    if (!check_output_cap(terms, "max_tokens", request.limit)) continue;
    const Granted<Price> cost = price(terms, request, {{{prompt}}});
    if (!cost) continue;
    ++granted;
    const Tokens limit = cost->limit.value_or(
        request.limit.value_or(behaviour.default_limit.value_or(Tokens::max())));
    const Tokens output = std::min(limit, four_slots.window - prompt);
    ASSERT_LE(prompt + output * request.choices, cost->demand.need);
    ASSERT_LE(cost->demand.need, terms.capacity.pool);
    ASSERT_LE(prompt + output, terms.window);
    ASSERT_LE(output, terms.max_output.value_or(Tokens::max()));
  }
  EXPECT_GT(granted, 5000);
}

}  // namespace
}  // namespace oomless::gateway
