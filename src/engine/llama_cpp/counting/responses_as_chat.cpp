#include "engine/llama_cpp/counting/responses_as_chat.h"

#include <vector>

#include "base/text.h"

namespace oomless::engine::llama_cpp {
namespace {

void append_element(std::string& list, std::string_view element) {
  if (!element.empty()) list.append(list.empty() ? "" : ",").append(element);
}

std::string text_part(std::string_view text) {
  return fmt::format(R"({{"type":"text","text":{}}})", text.empty() ? "null" : text);
}

/// The elements of a chat message's `content`.
std::optional<std::string> chat_parts(std::string_view content) {
  if (json::is_string(content)) return text_part(content);
  std::string parts;
  for (json::Items part(content); part.next();) {
    const std::string type = json::to_text(json::member(part.value(), "type"));
    const std::string_view url = json::member(part.value(), "image_url");
    if (is_one_of(type, {"input_text", "output_text"})) {
      append_element(parts, text_part(json::member(part.value(), "text")));
    } else if (type == "input_image" && !url.empty()) {
      append_element(parts, fmt::format(R"({{"type":"image_url","image_url":{{"url":{}}}}})", url));
    } else {
      return std::nullopt;
    }
  }
  return parts;
}

/// The assistant's items in a row make one message.
struct AssistantMessage {
  std::string_view first_item = R"({"role":"assistant"})";  ///< Its other members are kept.
  std::optional<std::string> parts;
  std::string calls;
  std::string_view reasoning;
};

/// Builds the messages.
class ChatBuilder {
 public:
  void add_text(std::string_view role, std::string_view text) {
    add_message(fmt::format(R"({{"role":"{}","content":{}}})", role, text));
  }

  [[nodiscard]] bool add_item(std::string_view item) {
    const auto member = [&](std::string_view name) { return json::member(item, name); };
    const std::string role = json::to_text(member("role"));
    const std::string type = json::to_text(member("type"));
    if (is_one_of(role, {"user", "system", "developer"}) && !member("content").empty()) {
      const std::optional<std::string> parts = chat_parts(member("content"));
      if (parts) add_message(json::edited(item, {{"content", "[" + *parts + "]"}}));
      return parts.has_value();
    }
    if (role == "assistant" && type == "message") return add_answer(item);
    if (type == "function_call") return add_call(item);
    if (type == "function_call_output") return add_result(member("call_id"), member("output"));
    json::Items thought(member("content"));
    if (type != "reasoning" || !thought.next()) return false;
    if (!answer_) answer_.emplace().parts.emplace();
    answer_->reasoning = json::member(thought.value(), "text");
    return true;
  }

  [[nodiscard]] std::string finish() && {
    end_answer();
    return "[" + messages_ + "]";
  }

 private:
  bool add_answer(std::string_view item) {
    const std::optional<std::string> parts = chat_parts(json::member(item, "content"));
    if (!parts) return false;
    if (!answer_) {
      answer_.emplace().first_item = item;
      for (json::Items call(json::member(item, "tool_calls")); call.next();)
        append_element(answer_->calls, call.value());
    }
    if (!answer_->parts) answer_->parts.emplace();
    append_element(*answer_->parts, *parts);
    return true;
  }

  bool add_call(std::string_view item) {
    const std::string_view id = json::member(item, "call_id");
    const std::string_view name = json::member(item, "name");
    const std::string_view arguments = json::member(item, "arguments");
    if (id.empty() || name.empty() || arguments.empty()) return false;
    if (!answer_) answer_.emplace();
    append_element(
        answer_->calls,
        fmt::format(R"({{"type":"function","id":{},"function":{{"name":{},"arguments":{}}}}})", id,
                    name, arguments));
    return true;
  }

  bool add_result(std::string_view id, std::string_view output) {
    const std::optional<std::string> parts = json::is_string(output) ? "" : chat_parts(output);
    if (id.empty() || !parts) return false;
    add_message(fmt::format(R"({{"role":"tool","tool_call_id":{},"content":{}}})", id,
                            json::is_string(output) ? std::string(output) : "[" + *parts + "]"));
    return true;
  }

  void add_message(std::string_view message) {
    end_answer();
    append_element(messages_, message);
  }

  void end_answer() {
    if (!answer_) return;
    std::vector<json::Edit> edits;
    if (answer_->parts) edits.push_back({"content", "[" + *answer_->parts + "]"});
    if (!answer_->calls.empty()) edits.push_back({"tool_calls", "[" + answer_->calls + "]"});
    if (!answer_->reasoning.empty())
      edits.push_back({"reasoning_content", std::string(answer_->reasoning)});
    append_element(messages_, json::edited(answer_->first_item, edits));
    answer_.reset();
  }

  std::string messages_;
  std::optional<AssistantMessage> answer_;
};

/// The server skips every tool but a function. Empty where none is left.
std::string chat_tools(std::string_view tools) {
  std::string functions;
  for (json::Items tool(tools); tool.next();) {
    if (json::to_text(json::member(tool.value(), "type")) != "function") continue;
    std::vector<json::Edit> edits{{"type", ""}};
    if (json::member(tool.value(), "strict").empty()) edits.push_back({"strict", "true"});
    append_element(functions, fmt::format(R"({{"type":"function","function":{}}})",
                                          json::edited(tool.value(), edits)));
  }
  return functions.empty() ? "" : "[" + functions + "]";
}

}  // namespace

std::optional<std::string> responses_as_chat(const protocol::Request& request) {
  const protocol::Fields& fields = request.fields;
  const std::string_view input = fields.last("input");
  if (request.has_history || (!json::is_string(input) && !json::is_array(input)))
    return std::nullopt;
  ChatBuilder chat;
  if (const std::string_view text = fields.last("instructions"); fields.has("instructions"))
    chat.add_text("system", json::is_string(text) ? text : R"("")");
  if (json::is_string(input)) chat.add_text("user", input);
  for (json::Items item(input); item.next();) {
    if (!chat.add_item(item.value())) return std::nullopt;
  }
  return fields.edited({{"input", ""},
                        {"instructions", ""},
                        {"messages", std::move(chat).finish()},
                        {"tools", chat_tools(fields.last("tools"))}});
}

}  // namespace oomless::engine::llama_cpp
