// The stream of Anthropic's Messages API.

#include "protocol/splice/stream_format.h"

namespace oomless::protocol {
namespace {

std::string_view type_in(std::string_view object) { return inside(json::member(object, "type")); }

Delta read_message_event(std::string_view data) {
  const std::string_view type = type_in(data);
  if (type == "message_start") return {.role = Delta::Role::opening, .name = type};
  if (type == "content_block_start") {
    const std::string_view block = type_in(json::member(data, "content_block"));
    return {.role = block == "tool_use" ? Delta::Role::tool_call : Delta::Role::opening,
            .name = block};
  }
  const std::string_view delta = json::member(data, "delta");
  const std::string_view kind = type_in(delta);
  if (kind == "text_delta") return {.text = inside(json::member(delta, "text"))};
  if (kind == "thinking_delta")
    return {.text = inside(json::member(delta, "thinking")), .is_reasoning = true};
  if (kind == "input_json_delta") return {.role = Delta::Role::tool_call};
  if (type == "ping") return {};
  const std::string_view reason = json::member(delta, "stop_reason");
  return {.role = Delta::Role::closing,
          .says_complete = !reason.empty() && reason != R"("max_tokens")"};
}

void write_block_text(std::string_view data, const Delta& delta, std::vector<json::Edit>& edits) {
  const json::Edit text{delta.is_reasoning ? "thinking" : "text",
                        fmt::format(R"("{}")", delta.text)};
  edits.push_back({"delta", json::edited(json::member(data, "delta"), {text})});
}

void resume_message(const Request& request, const Answer& answer, std::vector<json::Edit>& edits) {
  std::string blocks = "[]";
  if (!answer.reasoning.empty()) {
    blocks =
        fmt::format(R"([{{"type":"thinking","thinking":"{}","signature":""}}])", answer.reasoning);
  }
  if (!answer.content.empty())
    blocks = appended(blocks, fmt::format(R"({{"type":"text","text":"{}"}})", answer.content));
  const std::string message = fmt::format(R"({{"role":"assistant","content":{}}})", blocks);
  edits.push_back({"messages", appended(request.fields["messages"], message)});
}

void amend_message_event(std::string_view data, const Delta& delta, const Answer& answer,
                         std::vector<json::Edit>& edits) {
  if (delta.role == Delta::Role::tool_call) count_earlier_block(data, "index", answer, edits);
  if (const std::string_view usage = json::member(data, "usage"); !usage.empty()) {
    const json::Edit output{"output_tokens", std::to_string(answer.usage.output.value)};
    edits.push_back({"usage", json::edited(usage, {output})});
  }
}

}  // namespace

constinit const StreamFormat messages_stream{read_message_event, write_block_text, resume_message,
                                             amend_message_event};

}  // namespace oomless::protocol
