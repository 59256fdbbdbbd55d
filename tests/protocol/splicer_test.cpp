#include "protocol/openai/splicer.h"

#include "base/json_text.h"
#include "protocol/engines.h"
#include "support.h"

namespace oomless::protocol::openai {
namespace {

std::string take_data(Splicer& splicer, std::string_view data) {
  const std::string text = fmt::format("data: {}\n\n", data);
  std::string_view stream = text;
  return splicer.take(engine::reply_parser().take_event(stream).value());
}

TEST(Splicer, ThoughtsAndTextGoOnFromWhatTheClientHas) {
  const Request request = parse_for("llama.cpp", "/v1/chat/completions",
                                    R"({"messages":[{"role":"user","content":"q"}]})")
                              .value();
  Splicer splicer(request);
  for (const std::string_view data :
       {R"({"id":"a","created":1,"choices":[{"delta":{"role":"assistant","content":null}}]})",
        R"({"id":"a","choices":[{"delta":{"reasoning_content":"hm\n"}}]})",
        R"({"id":"a","choices":[{"delta":{"content":"\"So "}}]})"}) {
    EXPECT_EQ(take_data(splicer, data), data);
  }
  EXPECT_EQ(take_data(splicer, R"({"choices":[{"finish_reason":"length","delta":{}}],)"
                               R"("timings":{"prompt_n":7,"predicted_n":3}})"),
            "");
  ASSERT_TRUE(splicer.was_cut());
  EXPECT_EQ(splicer.continued_body(),
            R"({"messages":[{"role":"user","content":"q"},)"
            R"({"role":"assistant","content":"\"So ","reasoning_content":"hm\n"}]})");

  splicer.next_stream();
  EXPECT_EQ(take_data(splicer, R"({"id":"b","choices":[{"delta":{"role":"assistant"}}]})"), "");
  EXPECT_EQ(take_data(splicer, R"({"id":"b","created":2,"choices":[{"delta":{"content":"x"}}]})"),
            R"({"choices":[{"delta":{"content":"x"}}],"id":"a","created":1})");
  EXPECT_EQ(take_data(splicer, R"({"choices":[{"finish_reason":"stop","delta":{}}],)"
                               R"("usage":{"prompt_tokens":10,"completion_tokens":2}})"),
            "");
  EXPECT_FALSE(splicer.was_cut());
  EXPECT_EQ(json::member(splicer.ending().at(0), "usage"),
            R"({"completion_tokens":5,"prompt_tokens":7,"total_tokens":12})");
}

}  // namespace
}  // namespace oomless::protocol::openai
