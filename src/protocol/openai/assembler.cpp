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

}  // namespace

struct Assembler::State {
  bool is_chat = false;
  Json reply = Json::object();
  std::map<std::uint64_t, Json> choices;
  std::uint64_t latest_choice = 0;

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
  TRY(json::validate(data));
  try {
    state_->add(Json::parse(data));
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
