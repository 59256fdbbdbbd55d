#include "measure/load/response_reader.h"

#include "base/json_text.h"
#include "base/text.h"
#include "engine/diagnostics.h"
#include "engine/protocol/discovery.h"
#include "protocol/error.h"
#include "protocol/events.h"

namespace oomless::measure {
namespace {

using protocol::Event;

constexpr std::size_t longest_answer = 1U << 20U;

std::string kind_of_error(std::string_view body) {
  const std::string message = protocol::error_message(body);
  for (const engine::Engine* one : engine::all_engines()) {
    const std::string_view words = one->diagnostics().full_pool_error;
    if (!words.empty() && contains(message, words)) return ", a full KV pool";
  }
  if (engine::says_too_long(message)) return ", too long for the context";
  return contains(lower(message), "out of memory") ? ", out of memory" : "";
}

}  // namespace

void ResponseReader::fail_with(std::string reason) {
  result_.kind = RequestResult::Kind::failed;
  result_.reason = std::move(reason);
}

void ResponseReader::take_events(std::string_view& stream, double now) {
  while (const std::optional<Event> event = engine::reply_parser().take_event(stream)) {
    is_whole_ |= event->is_last;
    if (event->type == Event::Type::error)
      fail_with("an error in the stream" + kind_of_error(event->data));
    if (event->type != Event::Type::content) continue;
    if (event->usage) {
      if (event->usage->prompt > Tokens{}) result_.prompt = event->usage->prompt;
      counted_ = event->usage->output;
      if (const auto seconds = engine::read_prefill_time(event->data)) prefill_ = *seconds;
    }
    json::Items choices(json::member(event->data, "choices"));
    if (!choices.next()) continue;
    std::string_view text;
    bool has_token = false;
    for (json::Items field(choices.value()); field.next();) {
      if (field.has_name("finish_reason") && json::is_string(field.value()))
        finish_ = json::to_text(field.value());
      if (field.has_name("text")) text = field.value();
      for (json::Items part(field.has_name("delta") ? field.value() : ""); part.next();) {
        if (part.has_name("content")) text = part.value();
        has_token |= contains(part.quoted_name(), "reasoning") && json::is_string(part.value()) &&
                     part.value().size() > 2;
      }
    }
    has_token |= json::is_string(text) && text.size() > 2;
    if (has_token) {
      events_ += Tokens{1};
      shortest_event_ = std::min(shortest_event_, event->text.size());
    }
    if (!result_.first_token && (has_token || !finish_.empty())) result_.first_token = now;
    if (!request_.messages.empty() && result_.text.size() < longest_answer)
      result_.text += json::to_text(text);
  }
}

std::size_t ResponseReader::untimed_bytes() const {
  if (events_ == Tokens{} || !finish_.empty()) return 0;
  return (std::min(held() / 32, request_.output - events_) * shortest_event_).value;
}

void ResponseReader::refuse(std::string_view body) {
  const int status = result_.status;
  fail_with(fmt::format("status {}{}", status, kind_of_error(body)));
  if ((status >= 400 && status < 500) || status == 503 || status == 529)
    result_.kind = RequestResult::Kind::rejected;
}

void ResponseReader::conclude(const TokenCalibration& calibration, double now) {
  result_.end = now;
  result_.output = counted_.value_or(events_);
  if (result_.kind == RequestResult::Kind::failed) return;
  if ((!is_whole_ && finish_.empty()) || !result_.first_token)
    return fail_with("a stream that was cut off");
  if (is_one_of(finish_, {"abort", "error"})) return fail_with("an answer that the engine gave up");
  // A template may add or drop a token, as its date changes.
  const Tokens least =
      scaled(calibration.length_of(request_.prompt), calibration.is_exact() ? 1 : 0.95) - Tokens{2};
  if (request_.messages.empty() && calibration.is_checked && result_.prompt &&
      *result_.prompt < least)
    return fail_with("a prompt that was cut silently");
  if (finish_ == "length" && counted_ > Tokens{} && *counted_ < request_.output)
    return fail_with("an answer that was cut short");
  result_.kind = RequestResult::Kind::completed;
  if (prefill_) result_.queued = std::max(*result_.first_token - *prefill_, 0.0);
}

}  // namespace oomless::measure
