#include "engine/openai/events.h"

#include "base/text.h"
#include "engine/openai/json_text.h"

namespace oomless::engine::openai {
namespace {

Tokens count_in(std::string_view object, std::string_view name) {
  const std::int64_t count = json::to_integer(json::member(object, name)).value_or(0);
  return {count > 0 ? static_cast<std::uint64_t>(count) : 0};
}

void classify(Event& event) {
  event.type = event.data == "[DONE]" ? Event::Type::done : Event::Type::content;
  bool has_counts = false;
  for (json::Items items(json::is_object(event.data) ? event.data : ""); items.next();) {
    if (items.value() == "null") continue;
    if (items.has_name("error")) event.type = Event::Type::error;
    if (items.has_name("prompt_progress")) event.type = Event::Type::progress;
    has_counts |= items.has_name("usage") || items.has_name("timings");
  }
  if (has_counts) event.usage = read_usage(event.data);
}

}  // namespace

std::optional<Usage> read_usage(std::string_view object) {
  if (const auto usage = json::member(object, "usage"); json::is_object(usage)) {
    return Usage{count_in(usage, "prompt_tokens"), count_in(usage, "completion_tokens")};
  }
  if (const auto timings = json::member(object, "timings"); json::is_object(timings)) {
    return Usage{count_in(timings, "cache_n") + count_in(timings, "prompt_n"),
                 count_in(timings, "predicted_n")};
  }
  return std::nullopt;
}

std::optional<Event> take_event(std::string_view& stream) {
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

int error_status(const Event& event) {
  const auto code = json::to_integer(json::member(json::member(event.data, "error"), "code"));
  return code >= 400 && code <= 599 ? static_cast<int>(*code) : 500;
}

}  // namespace oomless::engine::openai
