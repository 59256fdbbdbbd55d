#include "engine/openai/request.h"

#include <algorithm>
#include <limits>
#include <map>

#include "base/text.h"
#include "engine/openai/json_text.h"

namespace oomless::engine::openai {
namespace {

constexpr std::size_t opening_bytes = 256;

/// The members that bear on memory. Parsers disagree on which of two they take, so each may be
/// given only once.
constexpr auto size_fields = std::to_array<std::string_view>(
    {"messages", "prompt", "tools", "max_tokens", "max_completion_tokens", "n_predict", "n",
     "n_cmpl", "best_of", "id_slot", "stream", "logprobs", "n_probs", "lora", "return_progress",
     "verbose", "response_fields"});

class Fields {
 public:
  static Result<Fields> read(std::string_view body) {
    Fields fields;
    for (json::Items items(body); items.next();) {
      const auto* const name =
          std::ranges::find_if(size_fields, [&](auto field) { return items.has_name(field); });
      if (name != size_fields.end() && !fields.values_.emplace(*name, items.value()).second) {
        return fail("'{}' is given twice", *name);
      }
    }
    return fields;
  }

  std::string_view operator[](std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() || found->second == "null" ? std::string_view() : found->second;
  }

  [[nodiscard]] bool is_set(std::string_view name) const {
    return !is_one_of((*this)[name], {"", "false", "0", "[]"});
  }

  [[nodiscard]] Result<std::optional<std::int64_t>> integer(std::string_view name) const {
    const std::string_view value = (*this)[name];
    if (value.empty()) return std::nullopt;
    if (const auto number = json::to_integer(value)) return number;
    return fail("'{}' must be a whole number", name);
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

Result<> read_limit(const Fields& fields, Kind kind, Request& request) {
  for (const std::string_view name : limit_fields) {
    const auto value = TRY(fields.integer(name));
    if (!value) continue;
    std::optional<Tokens> limit;
    if (*value >= 0) limit = Tokens{static_cast<std::uint64_t>(*value)};
    // Which field another engine obeys is not known, so the largest counts.
    const bool is_larger = limit.value_or(Tokens::max()) > request.limit.value_or(Tokens::max());
    const bool is_first = request.limit_field.empty();
    if (kind == Kind::generic && is_first && name == "n_predict" && limit &&
        fields["max_tokens"].empty() && fields["max_completion_tokens"].empty()) {
      continue;  // Only llama-server is known to obey it.
    }
    if (is_first || (kind == Kind::generic && is_larger)) {
      request.limit_field = name;
      request.limit = limit;
    }
  }
  return {};
}

Result<> read_choices(const Fields& fields, Kind kind, Request& request) {
  for (const std::string_view name : {"n", "n_cmpl", "best_of"}) {
    const auto value = TRY(fields.integer(name));
    if (!value || (kind == Kind::llama_cpp && name == "best_of")) continue;
    if (*value < 1) return fail("'{}' must be at least 1", name);
    const auto choices = static_cast<std::uint64_t>(*value);
    request.choices = kind == Kind::llama_cpp ? choices : std::max(request.choices, choices);
  }
  const auto slot = TRY(fields.integer("id_slot"));
  if (slot && kind == Kind::llama_cpp && *slot != -1) {
    if (*slot < 0 || *slot > std::numeric_limits<std::int32_t>::max()) {
      return fail("'id_slot' must be -1 or the number of a slot");
    }
    request.slot = static_cast<std::uint32_t>(*slot);
  }
  return {};
}

Result<> read_messages(std::string_view messages, Request& request) {
  if (!json::is_array(messages)) return fail("'messages' must be an array");
  std::string_view last;
  for (json::Items message(messages); message.next();) {
    last = message.value();
    const std::string_view content = json::member(last, "content");
    // llama-server would print such a message to its log.
    if (!json::is_string(json::member(last, "role"))) return fail("each message needs a 'role'");
    if (!content.empty() && !json::is_string(content) && !json::is_array(content)) {
      return fail("a message's 'content' must be a string or a list of parts");
    }
    for (json::Items part(json::is_array(content) ? content : ""); part.next();) {
      request.has_media |= json::to_text(json::member(part.value(), "type")) != "text";
    }
  }
  // A whole reply repeats the words that the client put in the assistant's mouth; a stream does
  // not.
  request.needs_whole_reply |= json::to_text(json::member(last, "role")) == "assistant";
  return {};
}

Result<> read_prompts(std::string_view prompt, Request& request) {
  if (prompt.empty()) return fail("'prompt' is required");
  bool is_list = json::is_array(prompt);
  for (json::Items item(prompt); is_list && item.next();) is_list = !json::is_number(item.value());
  if (!is_list) request.prompts.push_back(prompt);
  for (json::Items item(prompt); is_list && item.next();) {
    if (request.prompts.size() == max_prompts) {
      return fail("'prompt' lists more than {} prompts", max_prompts);
    }
    request.prompts.push_back(item.value());
  }
  if (request.prompts.empty()) return fail("'prompt' must not be empty");
  for (std::string_view& one : request.prompts) {
    if (!json::is_object(one)) continue;
    request.has_media |= !json::member(one, "multimodal_data").empty();
    one = json::member(one, "prompt_string");
  }
  const auto is_prompt = [](auto one) { return json::is_string(one) || json::is_array(one); };
  if (!std::ranges::all_of(request.prompts, is_prompt)) {
    return fail("'prompt' must be a string, a list of tokens, or a list of those");
  }
  return {};
}

}  // namespace

Result<Request> read_request(Api api, std::string_view body, Kind kind) {
  if (body.starts_with(byte_order_mark)) body.remove_prefix(byte_order_mark.size());
  body = trim(body);
  TRY(at("The request's body cannot be read", json::validate(body)));
  if (!json::is_object(body)) return fail("The request's body must be a JSON object");
  const Fields fields = TRY(Fields::read(body));
  if (!is_one_of(fields["stream"], {"", "true", "false"})) {
    return fail("'stream' must be true or false");
  }

  Request request{.api = api, .body = body};
  request.stream = fields["stream"] == "true";
  request.wants_progress = fields["return_progress"] == "true";
  request.has_adapters = !fields["lora"].empty();
  request.needs_whole_reply = fields.is_set("logprobs") || fields.is_set("n_probs") ||
                              fields.is_set("verbose") || fields.is_set("response_fields");
  TRY(read_limit(fields, kind, request));
  TRY(read_choices(fields, kind, request));
  const std::string_view text = fields[api == Api::chat ? "messages" : "prompt"];
  TRY(api == Api::chat ? read_messages(text, request) : read_prompts(text, request));
  for (const std::string_view start : {text, fields["tools"]}) {  // Templates put tools first.
    if (start.size() >= opening_bytes) request.opening = start.substr(0, opening_bytes);
  }
  return request;
}

}  // namespace oomless::engine::openai
