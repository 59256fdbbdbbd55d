#include "engine/llama_cpp/counting/template_overhead.h"

#include <algorithm>
#include <bitset>
#include <string>
#include <utility>

#include "base/json_text.h"
#include "base/text.h"
#include "engine/llama_cpp/counting.h"

namespace oomless::engine::llama_cpp {
namespace {

/// The characters that a template may escape.
constexpr std::string_view awkward_text = "a \"b\" \\ \n\t<i>&' \u00e9\u4e2d\U0001F600";

constexpr std::size_t max_probe_texts = 32;
constexpr std::uint64_t extra_arguments = 16;

constexpr std::string_view tool_description = "Qt";
constexpr std::string_view probe_tools =
    R"("tools":[{"type":"function","function":{"name":"f","description":"Qt","parameters":)"
    R"({"type":"object","properties":{"a":{"type":"string","description":"d"}},"required":[]}}}],)";

std::size_t count_in(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1))
    ++count;
  return count;
}

/// A conversation that grows, and whose texts can be found again in what the template makes of it.
class ProbeConversation {
 public:
  ProbeConversation(ServerReplies& server, std::string_view tools)
      : server_(server), tools_(tools) {}

  void add(std::string_view role) {
    append(fmt::format(R"({{"role":"{}","content":{}}})", role, new_text()));
  }

  /// The user's reply is always the same: a template may find the last message by comparing each
  /// with it, and so list the tools before every copy.
  void add_answer_and_reply() {
    append(fmt::format("{{{}}}", answer_members()));
    append(R"({"role":"user","content":"a"})");
  }

  /// With its result. Some templates want an id of nine letters and digits.
  void add_tool_call(std::uint64_t more_arguments) {
    arguments_.set(texts_);
    std::string arguments = fmt::format(R"({{"a":{})", new_text());
    for (std::uint64_t i = 0; i < more_arguments; ++i) arguments += fmt::format(R"(,"k{}":"")", i);
    const std::string id = fmt::format("call{:05}", texts_);
    append(fmt::format(R"({{{},"tool_calls":[{{"id":"{}","type":"function",)"
                       R"("function":{{"name":"f","arguments":{}}}}}]}})",
                       answer_members(), id, json::quote(arguments + "}")));
    append(fmt::format(R"({{"role":"tool","tool_call_id":"{}","content":{}}})", id, new_text()));
  }

  /// How much more the template has added than at the last call.
  Tokens growth() {
    const std::string chat = fmt::format(R"({{{}"messages":[{}]}})", tools_, messages_);
    const std::string prompt =
        json::to_text(json::member(server_.get(template_route, chat), prompt_field));
    Tokens added = most_tokens_in(prompt);
    bool has_any_text = false;
    for (std::size_t text = 0; text < texts_; ++text) {
      const std::string_view found = find_text(prompt, text);
      added -= most_tokens_in(found);
      has_any_text |= !found.empty();
    }
    const std::size_t listings = count_in(prompt, tool_description);
    is_regular_ &= has_any_text && listings <= tool_listings_.value_or(listings);
    tool_listings_ = listings;
    return added - std::exchange(added_, added);
  }

  /// Whether every text has been rendered at most once, escaped at most as JSON, and, once left
  /// out, has stayed out; and whether the tools are listed no more often as it grows.
  [[nodiscard]] bool is_regular() const { return is_regular_; }

 private:
  static std::string opening(std::size_t text) { return fmt::format("Qx{}Qa", text); }
  static std::string closing(std::size_t text) { return fmt::format("Qy{}Qz", text); }

  std::string new_text() {
    const std::size_t text = texts_++;
    return json::quote(opening(text) + std::string(awkward_text) + closing(text));
  }

  std::string answer_members() {
    const std::string reasoning = new_text();
    return fmt::format(R"("role":"assistant","reasoning_content":{},"content":{})", reasoning,
                       new_text());
  }

  void append(std::string_view message) {
    messages_.append(messages_.empty() ? "" : ",").append(message);
  }

  std::string_view find_text(std::string_view prompt, std::size_t text) {
    const std::string first = opening(text);
    const std::string last = closing(text);
    const std::size_t start = prompt.find(first);
    const std::size_t end = prompt.find(last, start);
    if (end == std::string_view::npos) {
      left_out_.set(text);
      return {};
    }
    const std::string_view inner = prompt.substr(start + first.size(), end - start - first.size());
    const std::string once = json::quote(awkward_text);
    const std::string twice = json::quote(once);
    // Arguments are JSON within a string, which a template may quote again.
    const bool is_faithful =
        is_one_of(inner, {awkward_text, std::string_view(once).substr(1, once.size() - 2)}) ||
        (arguments_.test(text) && inner == std::string_view(twice).substr(3, twice.size() - 6));
    is_regular_ &= is_faithful && !left_out_.test(text) && prompt.rfind(first) == start;
    return prompt.substr(start, end + last.size() - start);
  }

  ServerReplies& server_;
  std::string_view tools_;
  std::string messages_;
  std::size_t texts_ = 0;
  std::bitset<max_probe_texts> left_out_;
  std::bitset<max_probe_texts> arguments_;
  std::optional<std::size_t> tool_listings_;
  Tokens added_;
  bool is_regular_ = true;
};

/// A vocabulary without a space spells it in three tokens, and NFKC makes 33 bytes of U+FDFA.
bool tokens_are_within_bytes(ServerReplies& server) {
  constexpr Tokens first_and_last{3};
  return std::ranges::all_of(
      std::initializer_list<std::string_view>{"        \t        a", "\uFDFA\uFDFA"},
      [&](std::string_view text) {
        const HttpCall call = server_tokenizer.tokenize(json::quote(text));
        const std::optional<Tokens> count =
            server_tokenizer.read_count(server.get(call.route, call.body));
        return count && *count <= most_tokens_in(text) + first_and_last;
      });
}

}  // namespace

std::optional<TemplateOverhead> measure_template(ServerReplies& server) {
  ProbeConversation lone(server, "");  // It gets the template's own system prompt, if any.
  lone.add("user");
  TemplateOverhead overhead{.base = lone.growth()};
  if (!lone.is_regular() || !tokens_are_within_bytes(server)) return std::nullopt;

  for (const std::string_view tools : {std::string_view(), probe_tools}) {
    ProbeConversation chat(server, tools);
    // A step adds at least two parts.
    const auto note_step = [&] {
      overhead.each_part = std::max(overhead.each_part, round_up(chat.growth(), 2) / 2);
    };
    chat.add("system");
    chat.add("user");
    const Tokens start = chat.growth();
    if (tools.empty()) {
      overhead.base = std::max(overhead.base, start);
    } else {
      chat.add_tool_call(0);
      note_step();
      chat.add_tool_call(extra_arguments);
      overhead.each_value = round_up(chat.growth(), extra_arguments) / extra_arguments;
    }
    for (int turn = 0; turn < 2; ++turn) {
      chat.add_answer_and_reply();
      note_step();
    }
    if (!chat.is_regular()) return std::nullopt;
  }
  return overhead;
}

}  // namespace oomless::engine::llama_cpp
