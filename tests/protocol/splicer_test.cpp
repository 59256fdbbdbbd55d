#include "protocol/splice/splicer.h"

#include "base/json_text.h"
#include "protocol/engines.h"
#include "support.h"

namespace oomless::protocol {
namespace {

using Verdict = Splicer::Verdict;

class Splicing : public testing::Test {
 protected:
  void ask(std::string_view route, std::string_view body) {
    request = parse_for("llama.cpp", route, body).value();
    splicer.emplace(request, protocol_of("llama.cpp").splice_extension());
  }

  Verdict verdict_on(std::string_view data) {
    const std::string text = fmt::format("data: {}\n\n", data);
    std::string_view stream = text;
    return splicer->take(engine::reply_parser().take_event(stream).value());
  }

  /// What the client gets of it now.
  std::string sent(std::string_view data) {
    const Verdict verdict = verdict_on(data);
    EXPECT_NE(verdict, Verdict::diverged) << data;
    if (verdict == Verdict::withheld) return "";
    return verdict == Verdict::pass ? std::string(data) : splicer->amended();
  }

  [[nodiscard]] std::string resumed_body() const {
    return request.fields.edited(splicer->resuming_edits());
  }

  static std::string said(std::string_view text) {
    return fmt::format(R"({{"choices":[{{"delta":{{"content":"{}"}}}}]}})", text);
  }

  static constexpr std::string_view chat_route = "/v1/chat/completions";
  static constexpr std::string_view question = R"({"messages":[{"role":"user","content":"q"}]})";
  static constexpr std::string_view cut = R"({"choices":[{"finish_reason":"length","delta":{}}],)"
                                          R"("timings":{"prompt_n":7,"predicted_n":3}})";
  Request request;
  std::optional<Splicer> splicer;
};

TEST_F(Splicing, ThoughtsAndTextGoOnFromWhatTheClientHas) {
  ask(chat_route, question);
  for (const std::string_view data :
       {R"({"id":"a","created":1,"choices":[{"delta":{"role":"assistant","content":null}}]})",
        R"({"id":"a","choices":[{"delta":{"reasoning_content":"hm\n"}}]})",
        R"({"id":"a","choices":[{"delta":{"content":"\"So "}}]})"}) {
    EXPECT_EQ(sent(data), data);
  }
  EXPECT_EQ(sent(cut), "");
  ASSERT_FALSE(splicer->says_complete());
  EXPECT_EQ(resumed_body(),
            R"({"messages":[{"role":"user","content":"q"},)"
            R"({"role":"assistant","content":"\"So ","reasoning_content":"hm\n"}]})");

  splicer->begin_resumed(Tokens{3});
  EXPECT_EQ(sent(R"({"id":"b","choices":[{"delta":{"role":"assistant"}}]})"), "");
  EXPECT_EQ(sent(R"({"id":"b","created":2,"choices":[{"delta":{"content":"x"}}]})"),
            R"({"choices":[{"delta":{"content":"x"}}],"id":"a","created":1})");
  EXPECT_EQ(sent(R"({"choices":[{"finish_reason":"stop","delta":{}}],)"
                 R"("usage":{"prompt_tokens":10,"completion_tokens":2}})"),
            "");
  EXPECT_TRUE(splicer->says_complete());
  EXPECT_EQ(json::member(splicer->ending().at(0).data, "usage"),
            R"({"completion_tokens":5,"prompt_tokens":7,"total_tokens":12})");
}

TEST_F(Splicing, TheTokensKeptLieBetweenTheEventsAndTheOutput) {
  ask(chat_route, question);
  sent(said("a"));
  sent(said("b"));
  sent(cut);
  splicer->note_cut({Tokens{7}, Tokens{5}});
  EXPECT_EQ(splicer->tokens_kept(Tokens{8}), Tokens{2});
  EXPECT_EQ(splicer->tokens_kept(Tokens{10}), Tokens{3});
  EXPECT_EQ(splicer->tokens_kept(Tokens{99}), Tokens{5});
}

TEST_F(Splicing, AReplayIsSilentUntilItIsPastWhatTheClientHas) {
  ask(chat_route, question);
  sent(said("ab"));
  sent(said("c"));
  splicer->begin_replay();
  EXPECT_EQ(sent(said("a")), "");
  EXPECT_EQ(sent(said("bcd")), said("d"));
  EXPECT_EQ(sent(said("e")), said("e"));

  for (const std::string& other : {said("abX"), std::string(cut)}) {
    splicer->begin_replay();
    EXPECT_EQ(verdict_on(other), Verdict::diverged);
  }
  EXPECT_EQ(json::member(resumed_body(), "messages"),
            R"([{"role":"user","content":"q"},{"role":"assistant","content":"abcde"}])");
}

TEST_F(Splicing, AnEngineThatEchoesTheAnswerSoFarDoublesNothing) {
  ask(chat_route, question);
  const std::string text(40, 'a');
  sent(said(text));
  splicer->begin_resumed(Tokens{40});
  EXPECT_EQ(sent(said(text + "b")), said("b"));
}

TEST_F(Splicing, ACutToolCallIsNeverSeenAndTheNextTakesItsBlock) {
  const auto start = [](int index, std::string_view type) {
    return fmt::format(R"({{"type":"content_block_start","content_block":{{"type":"{}"}},)"
                       R"("index":{}}})",
                       type, index);
  };
  ask("/v1/messages", question);
  sent(start(0, "text"));
  sent(R"({"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Hm"}})");
  EXPECT_EQ(sent(start(1, "tool_use")), "");
  EXPECT_EQ(json::member(resumed_body(), "messages"),
            R"([{"role":"user","content":"q"},)"
            R"({"role":"assistant","content":[{"type":"text","text":"Hm"}]}])");

  splicer->begin_resumed(Tokens{1});
  EXPECT_EQ(sent(start(0, "tool_use")), "");
  ASSERT_EQ(splicer->ending().size(), 1U);
  EXPECT_EQ(splicer->ending().front().data, start(1, "tool_use"));

  splicer->begin_resumed(Tokens{1});
  splicer->note_last_stream();
  EXPECT_EQ(sent(start(0, "tool_use")), start(1, "tool_use"));
}

}  // namespace
}  // namespace oomless::protocol
