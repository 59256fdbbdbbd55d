#include "protocol/events.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"
#include "protocol/api.h"

namespace oomless::protocol {
namespace {

using Role = ReplyField::Role;

std::string_view unquoted(std::string_view text) {
  return json::is_string(text) && text.size() >= 2 ? text.substr(1, text.size() - 2) : "";
}

}  // namespace

Tokens token_count(std::string_view object, std::string_view name) {
  return {json::to_count(json::member(object, name)).value_or(0)};
}

std::optional<Usage> read_token_counts(std::string_view value, std::string_view /*object*/) {
  if (!json::is_object(value)) return std::nullopt;
  Usage usage;
  for (json::Items count(value); count.next();) {
    const Tokens tokens{json::to_count(count.value()).value_or(0)};
    if (count.has_name("prompt_tokens") || count.quoted_name().ends_with("input_tokens\""))
      usage.prompt += tokens;
    if (count.has_name("completion_tokens") || count.has_name("output_tokens"))
      usage.output = tokens;
  }
  return usage;
}

ReplyParser::ReplyParser(std::span<const ReplyField> extensions) {
  const auto add = [&](std::span<const ReplyField> fields) {
    for (const ReplyField& field : fields) {
      if (field.read_usage != nullptr) usage_fields_.push_back(field);
      if (field.role == Role::last_type) {
        last_types_.push_back(field.name);
      } else if (field.role == Role::preamble_type) {
        preamble_types_.push_back(field.name);
      } else if (field.role != Role::final_usage) {
        event_fields_.push_back(field);
      }
    }
  };
  for (const Api* api : all_apis()) add(api->reply_fields);
  add(extensions);
}

void ReplyParser::classify(Event& event) const {
  event.is_last = event.data == "[DONE]";
  event.type = event.is_last ? Event::Type::done : Event::Type::content;
  bool has_usage = false;
  for (json::Items items(json::is_object(event.data) ? event.data : ""); items.next();) {
    const std::string_view name = unquoted(items.quoted_name());
    const std::string_view value = items.value();
    if (value == "null") continue;
    if (name == "error") event.type = Event::Type::error;
    if (name == "type") {
      event.is_last = std::ranges::count(last_types_, unquoted(value)) > 0;
      event.is_preamble = std::ranges::count(preamble_types_, unquoted(value)) > 0;
    }
    const auto field = std::ranges::find(event_fields_, name, &ReplyField::name);
    if (field == event_fields_.end()) continue;
    if (field->role == Role::progress) event.type = Event::Type::progress;
    event.is_last |= field->role == Role::last_if_true && value == "true";
    has_usage |= field->read_usage != nullptr;
  }
  if (has_usage || event.is_last || event.is_preamble) event.usage = read_usage(event.data);
}

std::optional<Usage> ReplyParser::read_usage(std::string_view object) const {
  std::optional<Usage> fallback;
  for (json::Items items(json::is_object(object) ? object : ""); items.next();) {
    const auto field = std::ranges::find_if(
        usage_fields_, [&](const ReplyField& one) { return items.has_name(one.name); });
    if (field == usage_fields_.end()) continue;
    const std::optional<Usage> usage = field->read_usage(items.value(), object);
    if (usage && field->role != Role::fallback_usage) return usage;
    if (usage) fallback = usage;
  }
  return fallback;
}

std::optional<Event> ReplyParser::take_line(std::string_view& stream) const {
  const std::size_t end = stream.find('\n');
  if (end == std::string_view::npos) return std::nullopt;
  Event event{.text = stream.substr(0, end + 1), .data = trim(stream.substr(0, end))};
  stream.remove_prefix(end + 1);
  if (!event.data.empty()) classify(event);
  return event;
}

std::optional<Event> ReplyParser::take_event(std::string_view& stream) const {
  constexpr std::string_view field = "data:";
  Event event;
  for (std::size_t start = 0;;) {
    const std::size_t end = stream.find('\n', start);
    if (end == std::string_view::npos) return std::nullopt;
    const std::string_view line = stream.substr(start, end - start);
    start = end + 1;
    if (line.starts_with(field) && event.data.empty()) event.data = trim(line.substr(field.size()));
    if (!line.empty() && line != "\r") continue;
    event.text = stream.substr(0, start);
    stream.remove_prefix(start);
    if (!event.data.empty()) classify(event);
    return event;
  }
}

bool has_finish_reason(const Event& event) {
  json::Items choices(json::member(event.data, "choices"));
  return choices.next() && json::is_string(json::member(choices.value(), "finish_reason"));
}

int error_status(const Event& event) {
  const auto code = json::to_integer(json::member(json::member(event.data, "error"), "code"));
  return code >= 400 && code <= 599 ? static_cast<int>(*code) : 500;
}

}  // namespace oomless::protocol
