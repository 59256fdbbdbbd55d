// The streams of OpenAI's chat and completions.

#include "protocol/splice/stream_format.h"

namespace oomless::protocol {
namespace {

std::string_view first_choice(std::string_view data) {
  json::Items choices(json::member(data, "choices"));
  return choices.next() ? choices.value() : "";
}

std::optional<Delta> read_finish(std::string_view choice) {
  const std::string_view reason = json::member(choice, "finish_reason");
  if (reason.empty() && !choice.empty()) return std::nullopt;
  return Delta{.role = Delta::Role::closing,
               .says_complete = !reason.empty() && reason != R"("length")"};
}

Delta read_chat_chunk(std::string_view data) {
  const std::string_view choice = first_choice(data);
  if (const std::optional<Delta> finish = read_finish(choice)) return *finish;
  Delta delta;
  for (json::Items member(json::member(choice, "delta")); member.next();) {
    if (member.has_name("tool_calls")) return {.role = Delta::Role::tool_call};
    if (member.has_name("role")) return {.role = Delta::Role::opening, .name = "role"};
    if (!json::is_string(member.value())) continue;
    delta.text = inside(member.value());
    delta.is_reasoning = member.has_name("reasoning_content");
  }
  return delta;
}

Delta read_completion_chunk(std::string_view data) {
  const std::string_view choice = first_choice(data);
  return read_finish(choice).value_or(Delta{.text = inside(json::member(choice, "text"))});
}

void edit_choice(std::string_view data, const json::Edit& edit, std::vector<json::Edit>& edits) {
  edits.push_back({"choices", fmt::format("[{}]", json::edited(first_choice(data), {edit}))});
}

void write_chat_text(std::string_view data, const Delta& delta, std::vector<json::Edit>& edits) {
  const std::string_view name = delta.is_reasoning ? "reasoning_content" : "content";
  edit_choice(data, {"delta", fmt::format(R"({{"{}":"{}"}})", name, delta.text)}, edits);
}

void write_completion_text(std::string_view data, const Delta& delta,
                           std::vector<json::Edit>& edits) {
  edit_choice(data, {"text", fmt::format(R"("{}")", delta.text)}, edits);
}

void resume_chat(const Request& request, const Answer& answer, std::vector<json::Edit>& edits) {
  const std::string thoughts =
      answer.reasoning.empty() ? "" : fmt::format(R"(,"reasoning_content":"{}")", answer.reasoning);
  const std::string message =
      fmt::format(R"({{"role":"assistant","content":"{}"{}}})", answer.content, thoughts);
  edits.push_back({"messages", appended(request.fields["messages"], message)});
}

void amend_chunk(std::string_view data, const Delta& /*delta*/, const Answer& answer,
                 std::vector<json::Edit>& edits) {
  for (const std::string_view name : {"id", "created"})
    edits.push_back({name, std::string(json::member(answer.first_event, name))});
  const std::string_view own = json::member(data, "usage");
  if (own.empty()) return;
  const Usage& whole = answer.usage;
  const std::string_view first = json::member(answer.first_usage_event, "usage");
  edits.push_back(
      {"usage",
       json::edited(own, {{"completion_tokens", std::to_string(whole.output.value)},
                          {"prompt_tokens", std::to_string(whole.prompt.value)},
                          {"total_tokens", std::to_string((whole.prompt + whole.output).value)},
                          {"prompt_tokens_details",
                           std::string(json::member(first, "prompt_tokens_details"))}})});
}

}  // namespace

constinit const StreamFormat chat_stream{read_chat_chunk, write_chat_text, resume_chat,
                                         amend_chunk};

constinit const StreamFormat completion_stream{read_completion_chunk, write_completion_text,
                                               resume_prompt, amend_chunk,
                                               /*uses_chat_template=*/false};

}  // namespace oomless::protocol
