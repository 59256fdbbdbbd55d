#include "protocol/openai/events.h"

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::engine::openai {
namespace {

Tokens count_in(std::string_view object, std::string_view name) {
  return {json::to_count(json::member(object, name)).value_or(0)};
}

void classify(Event& event) {
  event.is_last = event.data == "[DONE]";
  event.type = event.is_last ? Event::Type::done : Event::Type::content;
  bool has_counts = false;
  for (json::Items items(json::is_object(event.data) ? event.data : ""); items.next();) {
    const std::string_view name = items.quoted_name();
    const std::string_view value = items.value();
    if (value == "null") continue;
    if (name == R"("error")") event.type = Event::Type::error;
    if (name == R"("prompt_progress")") event.type = Event::Type::progress;
    if (name == R"("type")") {
      event.is_last = is_one_of(value, {R"("message_stop")", R"("response.completed")",
                                        R"("response.incomplete")", R"("response.failed")"});
    }
    event.is_last |= value == "true" && is_one_of(name, {R"("done")", R"("stop")"});
    has_counts |=
        is_one_of(name, {R"("usage")", R"("timings")", R"("eval_count")", R"("meta_info")"});
  }
  if (has_counts || event.is_last) event.usage = read_usage(event.data);
}

}  // namespace

std::optional<Usage> read_usage(std::string_view object) {
  std::optional<Usage> found;
  for (json::Items items(json::is_object(object) ? object : ""); items.next();) {
    std::string_view value = items.value();
    if (items.has_name("eval_count") || items.has_name("prompt_eval_count")) {
      return Usage{count_in(object, "prompt_eval_count"), count_in(object, "eval_count")};
    }
    if (items.has_name("timings") && json::is_object(value)) {
      found = {count_in(value, "cache_n") + count_in(value, "prompt_n"),
               count_in(value, "predicted_n")};
    }
    if (items.has_name("response")) {
      value = json::member(value, "usage");
    } else if (!items.has_name("usage") && !items.has_name("meta_info")) {
      continue;
    }
    if (!json::is_object(value)) continue;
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
  return found;
}

std::optional<Event> take_line(std::string_view& stream) {
  const std::size_t end = stream.find('\n');
  if (end == std::string_view::npos) return std::nullopt;
  Event event{.text = stream.substr(0, end + 1), .data = trim(stream.substr(0, end))};
  stream.remove_prefix(end + 1);
  if (!event.data.empty()) classify(event);
  return event;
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

bool has_finish_reason(const Event& event) {
  json::Items choices(json::member(event.data, "choices"));
  return choices.next() && json::is_string(json::member(choices.value(), "finish_reason"));
}

int error_status(const Event& event) {
  const auto code = json::to_integer(json::member(json::member(event.data, "error"), "code"));
  return code >= 400 && code <= 599 ? static_cast<int>(*code) : 500;
}

}  // namespace oomless::engine::openai
