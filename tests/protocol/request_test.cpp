#include "protocol/engines.h"
#include "support.h"

namespace oomless::protocol {
namespace {

TEST(Request, EachEngineHasItsOwnPrecedence) {
  constexpr std::string_view body =
      R"({"messages":[],"n_predict":5,"max_tokens":90,"n":3,"n_cmpl":2,"best_of":4})";
  const Request llama = parse_for("llama.cpp", "/v1/chat/completions", body).value();
  EXPECT_EQ(llama.limit, Tokens{5});
  EXPECT_EQ(llama.choices, 2U);
  const Request generic = parse_for("generic", "/v1/chat/completions", body).value();
  EXPECT_EQ(generic.limit, Tokens{90});
  EXPECT_EQ(generic.choices, 4U);
  EXPECT_FALSE(parse_for("generic", "/v1/chat/completions", R"({"messages":[],"n_predict":5})")
                   .value()
                   .limit);
}

TEST(Request, AListIsSeveralPromptsUnlessItHoldsTokens) {
  const auto prompts = [](std::string_view body) {
    return parse_for("llama.cpp", "/v1/completions", body).value().prompts.size();
  };
  EXPECT_EQ(prompts(R"({"prompt":["a",[1,2],{"prompt_string":"b"}]})"), 3U);
  EXPECT_EQ(prompts(R"({"prompt":["a",1,"b"]})"), 1U);
  EXPECT_EQ(prompts("\xEF\xBB\xBF{\"prompt\":\"a\"}\r\n"), 1U);
}

TEST(Request, SGLangTakesParametersForEachPrompt) {
  const auto read = [](std::string_view body) { return parse_for("sglang", "/generate", body); };
  const Request batch =
      read(
          R"({"text":["a","b"],"sampling_params":[{"max_new_tokens":0},{"max_new_tokens":90,"n":2}]})")
          .value();
  EXPECT_EQ(batch.limit, Tokens{90});
  EXPECT_EQ(batch.choices, 2U);
  std::vector<json::Edit> edits;
  batch.endpoint->write_limit(batch, Tokens{16}, edits);
  EXPECT_EQ(edits.at(0).value, R"([{"max_new_tokens":0},{"n":2,"max_new_tokens":16}])");
  EXPECT_FALSE(read(R"({"text":"a","sampling_params":[{"max_new_tokens":4},{}]})").value().limit);
  EXPECT_EQ(read(R"({"text":"a","sampling_params":{"beam_width":8,"n":2}})").value().choices, 8U);
  EXPECT_TRUE(fails_with(read(R"({"text":"a","sampling_params":[1]})"), "must be an object"));
  EXPECT_TRUE(fails_with(parse_for("ollama", "/api/chat", R"({"options":[{}]})"),
                         "'options' must be an object"));
}

TEST(Events, AreTakenWholeWhereverTheStreamIsCut) {
  const std::string stream =
      ": ping\n\ndata: {\"prompt_progress\":{}}\r\n\r\n"
      "data: {\"error\":null,\"usage\":{\"completion_tokens\":7}}\n\n"
      "data: {\"error\":{\"code\":400}}\n\ndata: [DONE]\n\n";
  using enum Event::Type;
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    std::vector<Event::Type> types;
    std::size_t taken = 0;
    for (const std::size_t arrived : {cut, stream.size()}) {
      std::string_view rest = std::string_view(stream).substr(taken, arrived - taken);
      while (const auto event = engine::reply_parser().take_event(rest)) {
        types.push_back(event->type);
        taken += event->text.size();
        EXPECT_EQ(event->usage.value_or(Usage{}).output.value, event->type == content ? 7U : 0U);
      }
    }
    ASSERT_EQ(types, (std::vector{comment, progress, content, error, done})) << cut;
  }
}

TEST(Request, OllamaIsSentNoSizeFieldInAnotherCase) {
  for (const std::string_view body :
       {R"({"Options":{}})", R"({"option\u017f":{}})", R"({"Option\u017f":{}})"}) {
    EXPECT_TRUE(fails_with(parse_for("ollama", "/api/chat", body), "lower case")) << body;
  }
}

}  // namespace
}  // namespace oomless::protocol
