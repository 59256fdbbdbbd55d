#include "base/json_string.h"
#include "base/json_text.h"
#include "support.h"

namespace oomless {
namespace {

constexpr std::string_view tricky =
    R"({ "a\"}":"\\", "messages" : [{"content":"]\"max_tokens\":9"}],"n":{"n":[1,2]} ,"z":-1e3})";

TEST(JsonText, MembersAreFoundWithoutBeingFooled) {
  EXPECT_EQ(json::member(tricky, "a\"}"), R"("\\")");
  EXPECT_EQ(json::member(tricky, "n"), R"({"n":[1,2]})");
  EXPECT_EQ(json::member(tricky, "max_tokens"), "");
  EXPECT_EQ(json::to_integer(json::member(tricky, "z")), -1000);
}

TEST(JsonText, TheLexerGivesEachTokenWithItsDepth) {
  std::string seen;
  for (json::Lexer lexer(R"( {"a" : [1,"]:"],"b":{}} )"); lexer.next();) {
    const bool is_name = lexer.kind() == json::Lexer::Kind::name;
    seen += fmt::format("{}{}{} ", lexer.depth(), lexer.text(), is_name ? "=" : "");
  }
  EXPECT_EQ(seen, R"(0{ 1"a"= 1[ 21 2"]:" 1] 1"b"= 1{ 1} 0} )");
}

TEST(JsonText, EditingKeepsTheRestByteForByte) {
  EXPECT_EQ(json::edited(R"({"a": [1, 2.50],"\u0062":1,"c":2})", {{"b", "7"}, {"c", ""}}),
            R"({"a":[1, 2.50],"b":7})");
  EXPECT_EQ(json::edited("[1]", {{"b", "7"}}), R"({"b":7})");
}

TEST(JsonText, WhateverIsValidStaysValidWhenEdited) {
  Random rng(1);
  int valid = 0;
  for (int round = 0; round < 20000; ++round) {
    const std::string text = rng.damage(std::string(tricky));
    const std::string result = json::edited(text, {{"n", "5"}});
    if (!json::validate(text) || !json::is_object(trim(text))) continue;
    ++valid;
    ASSERT_TRUE(json::validate(result)) << text;
    EXPECT_EQ(json::member(result, "n"), "5");
    EXPECT_EQ(json::member(result, "messages"), json::member(text, "messages"));
  }
  EXPECT_GT(valid, 100);
}

TEST(JsonText, ASurveyAgreesWithTheParser) {
  const std::vector<std::string> parts = {"plain words ",    R"(\n)",    R"(\")",
                                          R"(\\)",           R"(\t)",    R"(\u00e9)",
                                          R"(\ud83d\ude00)", "\xC3\xA9", std::string(70, 'n')};
  Random rng(2);
  int valid = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string words;
    for (const std::uint64_t rarity = rng.between(2, 100); words.size() < 600;)
      words += parts[rng.one_in(rarity) ? rng.between(0, parts.size() - 1) : rng.between(0, 2)];
    const std::string text = rng.damage(fmt::format(R"({{"a":["{}"],"b":1}})", words));
    const Result<json::Survey> survey = json::survey(text);
    ASSERT_EQ(survey.has_value(), json::validate(text).has_value()) << text;
    if (!survey) continue;
    ASSERT_EQ(survey->is_ascii, json::count_high_bytes(text) == 0) << text;
    const std::vector<std::string_view>& strings = survey->long_strings;
    valid += strings.empty() ? 0 : 1;
    for (const std::string_view one : strings) ASSERT_TRUE(json::validate(one)) << text;
    for (json::Items slow(text), fast(text, strings); slow.next() && fast.next();)
      ASSERT_EQ(fast.value(), slow.value());
  }
  EXPECT_GT(valid, 500);
}

TEST(JsonText, DepthHasALimit) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_TRUE(json::validate(nested(json::max_depth)));
  EXPECT_TRUE(fails_with(json::validate(nested(json::max_depth + 1)), "nested"));
}

TEST(JsonText, HighBytesAreCountedAtAnyLength) {
  Random rng(1);
  for (const std::size_t size : {0U, 15U, 16U, 33U, 8160U, 8161U, 40000U}) {
    EXPECT_EQ(json::count_high_bytes(std::string(size, '\xC3')), size);
    std::string text(size, ' ');
    for (char& c : text) c = static_cast<char>(rng.between(0, 255));
    const auto is_high = [](unsigned char c) { return c > 0x7F; };
    EXPECT_EQ(json::count_high_bytes(text), std::ranges::count_if(text, is_high));
  }
}

}  // namespace
}  // namespace oomless
