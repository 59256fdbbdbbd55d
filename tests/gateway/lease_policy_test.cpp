#include "gateway/request/lease_policy.h"

#include "protocol/engines.h"
#include "protocol/openai/assembler.h"
#include "support.h"

namespace oomless::gateway {
namespace {

constexpr engine::Resumption able_engine{.of_chats = true, .of_grammars = true};

LeasePolicy policy_for(std::string_view route, std::string_view members,
                       const engine::Resumption& engine = able_engine) {
  const std::string body = fmt::format(
      R"({{{},"prompt":"p","input":"i","messages":[{{"role":"user","content":"q"}}]}})", members);
  const protocol::Request request = parse_for("llama.cpp", route, body).value();
  return lease_policy(engine, request, protocol::openai::can_assemble(request));
}

constexpr std::string_view chat_path = "/v1/chat/completions";

TEST(LeasePolicy, EachRequestGoesOnInTheWayThatChangesItLeast) {
  using enum Continuation;
  for (const auto& [route, members, best] :
       std::initializer_list<std::tuple<std::string_view, std::string_view, Continuation>>{
           {chat_path, R"("stream":true,"tools":[{}],"json_schema":{})", resume},
           {chat_path, R"("stream":false,"seed":1,"temperature":0)", resume},
           {chat_path, R"("stream":true,"seed":1)", replay},
           {chat_path, R"("stream":true,"grammar":"g")", replay},
           {chat_path, R"("stream":false,"seed":1)", restart},
           {"/v1/messages", R"("stream":true,"seed":1)", resume},
           {"/v1/responses", R"("stream":false)", restart},
           {"/completion", R"("stream":true,"grammar":"g")", replay}}) {
    EXPECT_EQ(policy_for(route, members).best(), best) << route << members;
  }
}

TEST(LeasePolicy, AGrammarThatWouldBeginAgainHasNothingButItsReplay) {
  EXPECT_FALSE(policy_for(chat_path, R"("stream":true,"grammar":"g")").can_resume);
  EXPECT_FALSE(policy_for("/completion", R"("stream":true,"json_schema":{})").can_resume);
  EXPECT_TRUE(policy_for(chat_path, R"("stream":true,"seed":1)").can_resume);
}

TEST(LeasePolicy, AnEngineThatCannotResumeLeasesOnlyWholeRepliesAndRawPrompts) {
  EXPECT_EQ(policy_for(chat_path, R"("stream":true)", {}).best(), std::nullopt);
  EXPECT_EQ(policy_for(chat_path, R"("stream":false)", {}).best(), Continuation::restart);
  EXPECT_EQ(policy_for("/completion", R"("stream":true)", {}).best(), Continuation::resume);
}

}  // namespace
}  // namespace oomless::gateway
