#include "gateway/request/prompt_bound.h"

#include <cstring>

#include "protocol/openai/api.h"
#include "support.h"

namespace oomless::gateway {
namespace {

constexpr engine::TemplateOverhead some_overhead{Tokens{100}, Tokens{10}, Tokens{20}};
constexpr std::string_view first_message = R"({"role":"user","content":"a"})";

PromptBound bound_of(std::string_view messages, const PromptSizeCache& earlier = {},
                     std::string_view members = "") {
  const std::string body = fmt::format(R"({{{}"messages":[{}]}})", members, messages);
  return bound_prompt(parse_request(protocol::openai::chat, body).value(), some_overhead, earlier,
                      Tokens{100'000});
}

TEST(PromptBound, BuildsOnTheLatestTurnThatIsKnown) {
  const std::string turn =
      fmt::format(R"(,{{"role":"assistant","content":"b"}},{})", first_message);
  const std::string second = std::string(first_message) + turn;
  PromptSizeCache earlier;
  earlier.insert(bound_of(first_message).key.value(), Tokens{5000});
  const PromptBound one_turn = bound_of(second, earlier);
  EXPECT_EQ(one_turn.known, Tokens{5000});
  EXPECT_GT(bound_of(second + turn, earlier).added, one_turn.added);

  earlier.insert(one_turn.key.value(), Tokens{5020});
  EXPECT_EQ(bound_of(second + turn, earlier).total(), Tokens{5020} + one_turn.added);
}

TEST(PromptBound, NothingBuildsOnAPrefill) {
  EXPECT_FALSE(bound_of(fmt::format(R"({},{{"role":"assistant"}})", first_message)).key);
}

TEST(PromptBound, WhatATemplateMayExpandFreelyHasNone) {
  EXPECT_LT(bound_of(first_message, {}, R"("top_k":1,)").total(), Tokens{200});
  for (const std::string_view member : {R"("tools":[],)", R"("a_future_field":1,)"})
    EXPECT_EQ(bound_of(first_message, {}, member).total(), Tokens::max());
  EXPECT_EQ(bound_of(R"({"role":"tool","content":[{"type":"tool_reference"}]})").total(),
            Tokens::max());
  const std::string nested = std::string(100, '[') + std::string(100, ']');
  EXPECT_EQ(bound_of(fmt::format(R"({{"role":"tool","content":"{}"}})", nested)).total(),
            Tokens::max());
}

TEST(PromptBound, ATemplateArgumentMayBeRepeatedInEachMessage) {
  const std::string member =
      fmt::format(R"("chat_template_kwargs":{{"eos_token":"{}"}},)", std::string(1000, 'x'));
  PromptSizeCache earlier;
  earlier.insert(bound_of(first_message, {}, member).key.value(), Tokens{1010});
  const PromptBound bound = bound_of(fmt::format("{0},{0},{0}", first_message), earlier, member);
  EXPECT_GT(bound.added, Tokens{2000});
  EXPECT_LT(bound.added, Tokens{2500});
}

TEST(PromptSizeCache, ForgetsWhatWasWrittenLongestAgo) {
  const auto key = [](std::size_t number) {
    PromptKey bytes{};
    std::memcpy(bytes.data(), &number, sizeof(number));
    return bytes;
  };
  PromptSizeCache cache;
  for (std::size_t i = 0; i < PromptSizeCache::max_entries; ++i) cache.insert(key(i), Tokens{i});
  cache.insert(key(0), Tokens{7});
  cache.insert(key(PromptSizeCache::max_entries), Tokens{1});
  EXPECT_EQ(cache.find(key(0)), Tokens{7});
  EXPECT_FALSE(cache.find(key(1)));
  EXPECT_EQ(cache.find(key(2)), Tokens{2});
}

}  // namespace
}  // namespace oomless::gateway
