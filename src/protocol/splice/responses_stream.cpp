// The stream of OpenAI's Responses API.

#include "protocol/splice/stream_format.h"

namespace oomless::protocol {
namespace {

constexpr std::string_view created_event = "response.created";

std::string_view kind_of(std::string_view object) { return inside(json::member(object, "type")); }

Delta read_response_event(std::string_view data) {
  const std::string_view type = kind_of(data);
  if (type == "response.output_text.delta" || type == "response.reasoning_text.delta") {
    return {.text = inside(json::member(data, "delta")),
            .is_reasoning = type == "response.reasoning_text.delta"};
  }
  if (type == "response.function_call_arguments.delta") return {.role = Delta::Role::tool_call};
  if (type == "response.output_item.added") {
    const std::string_view item = kind_of(json::member(data, "item"));
    return {.role = item == "function_call" ? Delta::Role::tool_call : Delta::Role::opening,
            .name = item};
  }
  if (type == created_event || type == "response.in_progress" || type.ends_with(".added"))
    return {.role = Delta::Role::opening, .name = type};
  // A server may call a response complete even where its limit stopped it.
  return {.role = Delta::Role::closing};
}

void write_item_text(std::string_view /*data*/, const Delta& delta,
                     std::vector<json::Edit>& edits) {
  edits.push_back({"delta", fmt::format(R"("{}")", delta.text)});
}

void resume_response(const Request& request, const Answer& answer, std::vector<json::Edit>& edits) {
  constexpr std::string_view thought =
      R"({{"type":"reasoning","summary":[],"content":[{{"type":"reasoning_text","text":"{}"}}]}})";
  constexpr std::string_view message =
      R"({{"type":"message","role":"assistant","content":[{{"type":"output_text","text":"{}"}}]}})";
  const std::string_view given = request.fields["input"];
  std::string input = json::is_array(given)
                          ? std::string(given)
                          : fmt::format(R"([{{"role":"user","content":{}}}])", given);
  if (!answer.reasoning.empty()) input = appended(input, fmt::format(thought, answer.reasoning));
  if (!answer.content.empty()) input = appended(input, fmt::format(message, answer.content));
  edits.push_back({"input", std::move(input)});
}

/// The id under which the client knows the item of that `kind`, if it does.
std::string known_id(const Answer& answer, std::string_view kind) {
  return std::string(json::member(json::member(answer.opening(kind), "item"), "id"));
}

std::string with_known_id(std::string_view item, const Answer& answer) {
  const std::string id = known_id(answer, kind_of(item));
  return id.empty() ? std::string(item) : json::edited(item, {{"id", id}});
}

std::string whole_response(std::string_view response, const Answer& answer) {
  std::vector<json::Edit> edits;
  const std::string_view first = json::member(answer.opening(created_event), "response");
  if (!first.empty()) edits.push_back({"id", std::string(json::member(first, "id"))});
  if (const std::string_view items = json::member(response, "output"); !items.empty()) {
    std::string output = "[]";
    for (json::Items item(items); item.next();)
      output = appended(output, with_known_id(item.value(), answer));
    edits.push_back({"output", std::move(output)});
  }
  if (const std::string_view own = json::member(response, "usage"); !own.empty()) {
    const Usage& whole = answer.usage;
    const std::string_view details =
        json::member(json::member(json::member(answer.first_usage_event, "response"), "usage"),
                     "input_tokens_details");
    edits.push_back(
        {"usage",
         json::edited(own, {{"input_tokens", std::to_string(whole.prompt.value)},
                            {"output_tokens", std::to_string(whole.output.value)},
                            {"total_tokens", std::to_string((whole.prompt + whole.output).value)},
                            {"input_tokens_details", std::string(details)}})});
  }
  return json::edited(response, edits);
}

void amend_response_event(std::string_view data, const Delta& delta, const Answer& answer,
                          std::vector<json::Edit>& edits) {
  if (delta.role == Delta::Role::tool_call) {
    count_earlier_block(data, "output_index", answer, edits);
    return;
  }
  const std::string_view type = kind_of(data);
  const std::string id =
      known_id(answer, type.starts_with("response.reasoning") ? "reasoning" : "message");
  if (!id.empty() && !type.starts_with("response.function_call") &&
      !json::member(data, "item_id").empty())
    edits.push_back({"item_id", id});
  if (const std::string_view item = json::member(data, "item"); !item.empty())
    edits.push_back({"item", with_known_id(item, answer)});
  if (const std::string_view response = json::member(data, "response"); !response.empty())
    edits.push_back({"response", whole_response(response, answer)});
}

}  // namespace

constinit const StreamFormat responses_stream{read_response_event, write_item_text, resume_response,
                                              amend_response_event};

}  // namespace oomless::protocol
