#include "protocol/api.h"

#include "protocol/anthropic.h"
#include "protocol/ollama.h"
#include "protocol/openai/api.h"
#include "protocol/openai/assembler.h"
#include "protocol/responses.h"
#include "support.h"

namespace oomless::protocol {
namespace {

std::string with_limit_of_8(const Endpoint& endpoint, std::string_view body) {
  const Request request = parse_request(endpoint, body).value();
  std::vector<json::Edit> edits;
  endpoint.write_limit(request, Tokens{8}, edits);
  return request.fields.edited(edits);
}

Event only_event(std::string_view stream) { return ReplyParser().take_event(stream).value(); }

TEST(Fields, AnEditKeepsEveryOtherMemberByteForByte) {
  const Fields fields = Fields::read(R"({"a": 1.50, "\u0062":[ 1 ],"c":null,"a":2})").value();
  EXPECT_EQ(fields["a"], "1.50");
  EXPECT_EQ(fields.last("a"), "2");
  EXPECT_EQ(fields["b"], "[ 1 ]");
  EXPECT_TRUE(fields.has("c"));
  EXPECT_EQ(fields["c"], "");
  EXPECT_EQ(fields.edited({{"c", ""}, {"d", "4"}}), R"({"a":1.50,"\u0062":[ 1 ],"a":2,"d":4})");
  EXPECT_EQ(fields.edited({{"a", "3"}, {"b", ""}}), R"({"c":null,"a":3})");
}

TEST(Fields, ASizeFieldIsGivenOnceInAnySpelling) {
  EXPECT_TRUE(fails_with(Fields::read(R"({"n":1,"\u006e":9})"), "'n' is given twice"));
}

TEST(Endpoint, EachHasItsOwnOutputLimit) {
  constexpr std::string_view body = R"({"messages":[],"max_tokens":5,"options":{"num_predict":7}})";
  EXPECT_EQ(parse_request(openai::chat, body).value().limit, Tokens{5});
  EXPECT_EQ(parse_request(anthropic::messages, body).value().limit, Tokens{5});
  EXPECT_EQ(parse_request(ollama::chat, body).value().limit, Tokens{7});
  EXPECT_EQ(parse_request(openai::embeddings, body).value().limit, Tokens{});
  EXPECT_FALSE(parse_request(responses::create, body).value().limit);
  EXPECT_FALSE(parse_request(ollama::generate, R"({"options":{"num_predict":0}})").value().limit);
}

TEST(Endpoint, ALimitIsWrittenInEveryFieldThatCouldOverrideIt) {
  EXPECT_EQ(with_limit_of_8(openai::chat, R"({"messages":[],"n_predict":99})"),
            R"({"messages":[],"n_predict":8,"max_tokens":8})");
  EXPECT_EQ(with_limit_of_8(openai::chat, R"({"messages":[],"max_completion_tokens":99})"),
            R"({"messages":[],"max_completion_tokens":8})");
  EXPECT_EQ(with_limit_of_8(responses::create, "{}"), R"({"max_output_tokens":8})");
  EXPECT_EQ(with_limit_of_8(ollama::generate, R"({"options":{"seed":1}})"),
            R"({"options":{"seed":1,"num_predict":8}})");
}

TEST(Endpoint, OnlyOllamasStreamByDefault) {
  EXPECT_FALSE(parse_request(openai::chat, R"({"messages":[]})").value().stream);
  EXPECT_TRUE(parse_request(ollama::chat, "{}").value().stream);
  EXPECT_FALSE(parse_request(ollama::chat, R"({"stream":false})").value().stream);
  EXPECT_FALSE(parse_request(ollama::embed, R"({"stream":true})").value().stream);
}

TEST(Endpoint, MediaAreCountedInsideToolResultsToo) {
  const Request request = parse_request(anthropic::messages,
                                        R"({"messages":[{"role":"user","content":[
        {"type":"text","text":"a"}, {"type":"image"},
        {"type":"tool_result","content":[{"type":"document"}]}]}]})")
                              .value();
  EXPECT_EQ(request.media, 2U);
}

TEST(Endpoint, ABackgroundResponseIsRefusedWhereItWouldBeObeyed) {
  constexpr std::string_view body = R"({"input":"a","background":true})";
  EXPECT_TRUE(fails_with(parse_request(responses::create, body), "'background'"));
  EXPECT_TRUE(parse_request(responses::create, body, {.runs_in_background = false}));
}

TEST(Api, AnErrorHasTheFormOfTheClientsApi) {
  const ApiError error{400, context_length_exceeded, "Long.", "messages"};
  EXPECT_EQ(api_of("/v1/chat/completions").error_body(error),
            R"({"error":{"message":"Long.","type":"invalid_request_error","param":"messages",)"
            R"("code":"context_length_exceeded"}})");
  EXPECT_EQ(api_of("/v1/messages").error_event(error),
            "event: error\ndata: "
            R"({"type":"error","error":{"type":"invalid_request_error",)"
            R"("message":"prompt is too long. Long.","code":"context_length_exceeded"}})"
            "\n\n");
  EXPECT_EQ(api_of("/api/chat").error_event(error),
            R"({"error":"Long.","code":"context_length_exceeded"})"
            "\n");
  EXPECT_EQ(json::member(only_event(api_of("/v1/responses").error_event(error)).data, "message"),
            R"("Long.")");
}

TEST(Api, AnUpstreamsErrorIsKeptOnlyInTheRightForm) {
  const ApiError error{500, "engine_error", "bad", {}, R"({"error":"bad","more":1})"};
  EXPECT_EQ(ollama::api.error_body(error), error.upstream_body);
  EXPECT_EQ(openai::api.error_body(error), openai::format_error(error));
  for (const Api* api : all_apis()) EXPECT_EQ(error_message(api->error_body(error)), "bad");
}

TEST(ReplyParser, FindsTheLastEventAndTheUsageOfEachApi) {
  EXPECT_TRUE(only_event("data: {\"type\":\"message_stop\"}\n\n").is_last);
  EXPECT_FALSE(only_event("data: {\"type\":\"response.created\"}\n\n").is_last);
  const Event completed = only_event(R"(data: {"type":"response.completed","response":)"
                                     R"({"usage":{"input_tokens":3,"output_tokens":4}}})"
                                     "\n\n");
  EXPECT_TRUE(completed.is_last);
  EXPECT_EQ(completed.usage.value().prompt, Tokens{3});

  std::string_view lines =
      "{\"response\":\"a\",\"done\":false}\n{\"done\":true,\"eval_count\":9}\n";
  EXPECT_FALSE(ReplyParser().take_line(lines).value().is_last);
  const Event done = ReplyParser().take_line(lines).value();
  EXPECT_TRUE(done.is_last);
  EXPECT_EQ(done.usage.value().output, Tokens{9});
}

TEST(Assembler, ChunksThatDifferOnlyInTheirTextAreJoinedAsOthersAre) {
  const std::vector<std::string> pieces{R"("a")", R"("\n\u00e9")",     R"("")",  "null",
                                        R"("b")", R"("c","role":"r")", R"("d")", R"("e")"};
  for (const std::string_view form :
       {R"({"choices":[{"index":0,"delta":{"content":@}}],"id":"x"})",
        R"({"choices":[{"text":@,"finish_reason":null}]})",
        R"({"choices":[{"delta":{"content":@,"reasoning_content":"r"}}]})",
        R"({"choices":[{"text":"t","delta":{"content":@}}]})",
        R"({"choices":[{"delta":{"tool_calls":[{"function":{"arguments":@}}]}}]})",
        R"({"choices":[{"index":0,"text":@},{"index":1,"text":"t"}]})"}) {
    openai::Assembler alike(openai::chat);
    openai::Assembler unlike(openai::chat);
    std::string padding;
    for (const std::string& piece : pieces) {
      const std::string chunk = std::string(form).replace(form.find('@'), 1, piece);
      ASSERT_TRUE(alike.add(chunk));
      ASSERT_TRUE(unlike.add((padding += ' ') + chunk));
    }
    EXPECT_EQ(alike.reply(), unlike.reply());
    EXPECT_FALSE(alike.add(std::string(form).replace(form.find('@'), 1, "\"\xff\"")));
  }
}

TEST(Assembler, JoinsTheDeltasOfAChat) {
  openai::Assembler assembler(openai::chat);
  ASSERT_TRUE(assembler.add(R"({"choices":[{"index":0,"delta":{"content":"a"}}]})"));
  ASSERT_TRUE(assembler.add(R"({"choices":[{"index":0,"delta":{"content":"b"}}]})"));
  EXPECT_EQ(assembler.reply(),
            R"({"choices":[{"index":0,"message":{"content":"ab","role":"assistant"}}],)"
            R"("object":"chat.completion"})");
}

}  // namespace
}  // namespace oomless::protocol
