#include "engine/llama_cpp/native_api.h"

#include <algorithm>

#include "base/text.h"
#include "protocol/input.h"
#include "protocol/output_limit.h"
#include "protocol/splice/stream_format.h"

namespace oomless::engine::llama_cpp {
namespace {

using protocol::Delta;
using protocol::Request;

Result<> read_native_output(const protocol::RequestRules& rules, Request& request) {
  TRY(protocol::read_limit(rules.completion_limit_fields, rules.first_limit_wins, request));
  return protocol::read_choices(rules, request);
}

Result<std::string_view> read_infill_input(json::Shortcuts /*shortcuts*/, Request& request) {
  // Its `prompt` comes before the suffix, and an answer after it.
  request.resumable = std::min(request.resumable, protocol::Resumable::roughly);
  return request.fields.first_of({"input_extra", "input_prefix"});
}

Delta read_native_event(std::string_view data) {
  if (json::member(data, "stop") != "true")
    return {.text = protocol::inside(json::member(data, "content"))};
  return {.role = Delta::Role::closing,
          .says_complete = json::member(data, "stop_type") != R"("limit")"};
}

void write_native_text(std::string_view /*data*/, const Delta& delta,
                       std::vector<json::Edit>& edits) {
  edits.push_back({"content", fmt::format(R"("{}")", delta.text)});
}

void amend_native_event(std::string_view data, const Delta& delta, const protocol::Answer& answer,
                        std::vector<json::Edit>& edits) {
  const Tokens predicted = answer.kept + protocol::token_count(data, "tokens_predicted");
  edits.push_back({"tokens_predicted", std::to_string(predicted.value)});
  edits.push_back({"tokens_evaluated", std::to_string(answer.usage.prompt.value)});
  if (delta.role != Delta::Role::closing) return;
  edits.push_back({"prompt", std::string(json::member(answer.first_usage_event, "prompt"))});
  if (contains(json::to_text(fmt::format(R"("{}")", answer.content)), "\n"))
    edits.push_back({"has_new_line", "true"});
}

constexpr protocol::StreamFormat native_stream{read_native_event, write_native_text,
                                               protocol::resume_prompt, amend_native_event,
                                               /*uses_chat_template=*/false};

}  // namespace

constinit const protocol::Endpoint native_completion{.read_output = read_native_output,
                                                     .read_input = protocol::read_prompts,
                                                     .write_limit = protocol::write_max_tokens,
                                                     .stream_format = &native_stream,
                                                     .is_tokenizable = true,
                                                     .ends_each_choice = true};

constinit const protocol::Endpoint infill{.read_output = read_native_output,
                                          .read_input = read_infill_input,
                                          .write_limit = protocol::write_max_tokens,
                                          .stream_format = &native_stream,
                                          .ends_each_choice = true};

}  // namespace oomless::engine::llama_cpp
