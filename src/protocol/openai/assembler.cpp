#include "protocol/openai/assembler.h"

#include <map>

#include <nlohmann/json.hpp>

#include "base/json_text.h"
#include "base/text.h"
#include "protocol/openai/api.h"

namespace oomless::protocol::openai {
namespace {

using Json = nlohmann::ordered_json;

/// Members that arrive in pieces. The others are repeated, or sent once.
bool arrives_in_pieces(std::string_view name) {
  return is_one_of(name, {"text", "content", "reasoning_content", "refusal", "arguments"});
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the event, which `json::validate` has bounded.
void merge(Json& whole, const Json& piece) {
  for (const auto& [name, value] : piece.items()) {
    Json& target = whole[name == "delta" ? "message" : name];
    if (name == "tool_calls" && value.is_array()) {
      for (Json call : value) {
        const auto index = std::min(call.value("index", target.size()), target.size());
        call.erase("index");
        merge(target[index], call);
      }
    } else if (value.is_object()) {
      merge(target, value);
    } else if (arrives_in_pieces(name) && target.is_string() && value.is_string()) {
      target.get_ref<std::string&>() += value.get_ref<const std::string&>();
    } else if (!value.is_null()) {
      target = value;
    }
  }
}

/// The name of the one member of `choice`, or of its delta, that arrives in pieces. Empty unless
/// merging `choice` twice would differ from merging it once in that member alone.
std::string_view only_piece(const Json& choice) {
  std::string_view found;
  for (const auto& [name, value] : choice.get_ref<const Json::object_t&>()) {
    if (!value.is_structured() && !arrives_in_pieces(name)) continue;
    const bool is_delta = name == "delta" && value.is_object() && value.size() == 1;
    const std::string_view piece = is_delta ? value.begin().key() : name;
    if (!found.empty() || !arrives_in_pieces(piece) ||
        !(is_delta ? value.front() : value).is_string())
      return {};
    found = piece;
  }
  return found;
}

/// Most chunks are the one before with another piece of text. Those need not be parsed.
struct Repeat {
  std::string before;  ///< The last chunk, up to its piece.
  std::string after;
  std::string* text = nullptr;  ///< Where its piece went. Null where no chunk can repeat it.

  bool add(std::string_view data) const {
    if (text == nullptr || data.size() < before.size() + after.size() ||
        !data.starts_with(before) || !data.ends_with(after))
      return false;
    const std::string_view piece =
        data.substr(before.size(), data.size() - before.size() - after.size());
    if (!json::is_string(piece) || !piece.ends_with('"') || !json::validate(piece)) return false;
    *text += json::to_text(piece);
    return true;
  }
};

}  // namespace

struct Assembler::State {
  bool is_chat = false;
  Json reply = Json::object();
  std::map<std::uint64_t, Json> choices;
  std::uint64_t latest_choice = 0;
  Repeat repeat;

  void add(const Json& event) {
    for (const Json& choice : event.at("choices")) {
      latest_choice = choice.value("index", std::uint64_t{0});
      merge(choices[latest_choice], choice);
    }
    for (const auto& [name, value] : event.items()) {
      // A whole reply has the usage and timings of its first choice.
      if (latest_choice == 0 || !reply.contains(name)) reply[name] = value;
    }
  }

  /// `event` is `data`, and has just been added.
  void expect_repeat(const Json& event, std::string_view data) {
    const Json& list = event.at("choices");
    if (!list.is_array() || list.size() != 1) return;
    const std::string name(only_piece(list.front()));
    json::Items choice(json::member(data, "choices"));
    if (name.empty() || !choice.next()) return;
    const bool is_in_delta = !list.front().contains(name);
    const std::string_view piece =
        json::member(is_in_delta ? json::member(choice.value(), "delta") : choice.value(), name);
    if (piece.empty()) return;
    Json& whole = choices[latest_choice];
    repeat.before.assign(data.begin(), piece.begin());
    repeat.after.assign(piece.end(), data.end());
    repeat.text = (is_in_delta ? whole["message"] : whole)[name].get_ptr<std::string*>();
  }
};

bool may_hold_back_tail(const Request& request) {
  return request.is_for(completions) || request.fields.is_set("stop");
}

bool can_assemble(const Request& request) {
  return (request.is_for(chat) || request.is_for(completions)) && !request.stream &&
         !request.needs_whole_reply && (request.is_single() || !may_hold_back_tail(request));
}

Assembler::Assembler(const Endpoint& endpoint) : state_(std::make_unique<State>()) {
  state_->is_chat = &endpoint == &chat;
}
Assembler::~Assembler() = default;

Result<> Assembler::add(std::string_view data) {
  if (state_->repeat.add(data)) return {};
  state_->repeat.text = nullptr;
  TRY(json::validate(data));
  try {
    const Json event = Json::parse(data);
    state_->add(event);
    state_->expect_repeat(event, data);
  } catch (const Json::exception&) {
    return fail("it is not a chunk of a completion");
  }
  return {};
}

std::string Assembler::reply() const {
  Json reply = state_->reply;
  reply["choices"] = Json::array();
  for (auto [index, choice] : state_->choices) {
    if (state_->is_chat) {
      Json& message = choice["message"];
      if (!message.is_object()) message = Json::object();
      if (message["role"].is_null()) message["role"] = "assistant";
      if (message["content"].is_null()) message["content"] = "";
    }
    reply["choices"].push_back(std::move(choice));
  }
  if (state_->is_chat) reply["object"] = "chat.completion";
  return reply.dump();
}

}  // namespace oomless::protocol::openai
