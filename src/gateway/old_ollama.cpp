#include "gateway/old_ollama.h"

#include "base/text.h"

namespace oomless::engine::ollama {
namespace {

using openai::Api;

/// For the marks that a template puts around a call, a result or a thought.
constexpr Tokens margin_for_each_part{32};

/// Gathers a conversation in any dialect as Ollama's own messages.
class Transcript {
 public:
  void add_all(std::string_view messages) {
    if (!json::is_array(messages)) return add("\"user\"", messages);
    for (json::Items item(messages); item.next();) {
      const std::string_view role = json::member(item.value(), "role");
      if (role.empty()) add_other(item.value());  // A call, its result or a thought.
      for (const std::string_view name : {"tool_calls", "reasoning"})
        add_other(json::member(item.value(), name));
      add(role.empty() ? "\"user\"" : role,
          role.empty() ? "" : json::member(item.value(), "content"));
    }
  }

  void add(std::string_view role, std::string_view content) {
    text_ += json::to_text(content);
    std::vector<std::string> images;
    for (json::Items part(json::is_array(content) ? content : ""); part.next();) {
      const std::string_view text = json::member(part.value(), "text");
      if (std::string image = image_in(part.value()); !image.empty()) {
        images.push_back(json::quote(image));
      } else if (text.empty()) {
        add_other(part.value());
      }
      text_ += json::to_text(text);
      margin_ += Tokens{4};
    }
    if (text_.empty() && images.empty()) return;
    messages_.push_back(fmt::format(R"({{"role":{},"content":{},"images":[{}]}})",
                                    role == "\"developer\"" ? "\"system\"" : role,
                                    json::quote(text_), join(images, ",")));
    text_.clear();
  }

  [[nodiscard]] std::string messages() const { return fmt::format("[{}]", join(messages_, ",")); }
  [[nodiscard]] Tokens margin() const { return margin_; }

 private:
  void add_other(std::string_view value) {
    text_ += value;
    if (!value.empty()) margin_ += margin_for_each_part;
  }

  static std::string image_in(std::string_view part) {
    std::string_view url = json::member(part, "image_url");
    if (json::is_object(url)) url = json::member(url, "url");
    if (url.empty()) url = json::member(json::member(part, "source"), "data");
    const std::string text = json::to_text(url);
    return text.substr(text.find(',') + 1);
  }

  std::vector<std::string> messages_;
  std::string text_;
  Tokens margin_;
};

std::string tools_of(const openai::Request& request) {
  std::vector<std::string> tools;
  for (json::Items tool(json::member(request.body, "tools")); tool.next();) {
    std::string function(json::member(tool.value(), "function"));
    if (const auto schema = json::member(tool.value(), "input_schema"); !schema.empty()) {
      function = json::edited(tool.value(), {{"parameters", std::string(schema)}});
    }
    tools.push_back(fmt::format(R"({{"type":"function","function":{}}})",
                                function.empty() ? tool.value() : function));
  }
  return tools.empty() ? "" : fmt::format("[{}]", join(tools, ","));
}

/// `llama3` is `llama3:latest`.
std::string full_name(std::string_view model) {
  std::string name = lower(model);
  return contains(base_name(name), ":") ? name : name + ":latest";
}

}  // namespace

void forbid_truncation(const openai::Request& request, std::vector<json::Edit>& edits) {
  for (const std::string_view name : {"truncate", "shift"}) {
    if (json::member(request.body, name) != "true") edits.push_back({name, "false"});
  }
}

Rehearsal rehearsal_of(const openai::Request& request) {
  const auto own = [&](std::string_view name) {
    return std::string(json::member(request.body, name));
  };
  std::vector<json::Edit> members{{"model", own("model")}, {"truncate", "false"}};
  if (request.api == Api::embeddings) {
    members.push_back({"input", own("input").empty() ? own("prompt") : own("input")});
    members.push_back({"options", own("options")});
    return {"/api/embed", json::edited("", members)};
  }
  members.insert(members.end(), {{"stream", "false"}, {"options", R"({"num_predict":1})"}});
  if (request.api == Api::completion) {
    members.insert(members.end(), {{"prompt", own("prompt")}, {"suffix", own("suffix")}});
    return {"/api/generate", json::edited("", members)};
  }
  Transcript transcript;
  transcript.add("\"system\"", own(request.api == Api::responses ? "instructions" : "system"));
  transcript.add_all(own(request.api == Api::responses ? "input" : "messages"));
  members.insert(members.end(),
                 {{"messages", transcript.messages()}, {"tools", tools_of(request)}});
  const bool sets_thinking =
      !own("reasoning_effort").empty() || !own("reasoning").empty() || !own("thinking").empty();
  return {"/api/chat", json::edited("", members),
          transcript.margin() + (sets_thinking ? margin_for_each_part : Tokens{})};
}

std::optional<Tokens> loaded_context(std::string_view running, std::string_view model) {
  for (json::Items entry(json::member(trim(running), "models")); entry.next();) {
    const auto context = json::to_count(json::member(entry.value(), "context_length"));
    const std::string name = full_name(json::to_text(json::member(entry.value(), "name")));
    const std::string wanted = full_name(model);
    if (context && (wanted == name || wanted.ends_with("/" + name))) return Tokens{*context};
  }
  return std::nullopt;
}

}  // namespace oomless::engine::ollama
