#include "protocol/splice/splicer.h"

#include <algorithm>

namespace oomless::protocol {
namespace {

/// Some servers begin a resumed stream with the text that they were given. No
/// single token is as long as this.
constexpr std::size_t shortest_echo = 32;

}  // namespace

Splicer::Verdict Splicer::take(const Event& event) {
  if (answer_.first_event.empty()) answer_.first_event = event.data;
  if (event.usage) {
    if (is_first_) answer_.usage.prompt = std::max(answer_.usage.prompt, event.usage->prompt);
    answer_.usage.output = answer_.kept + event.usage->output;
  }
  const Delta delta = format_.read(event.data);
  const bool is_closing = delta.role == Delta::Role::closing;
  if (is_replaying() && (is_closing || delta.role == Delta::Role::tool_call))
    return Verdict::diverged;
  if (is_closing) {
    says_complete_ |= delta.says_complete;
    if (extension_) extension_->note_ending(event.data, is_first_);
    if (is_first_ && event.usage) answer_.first_usage_event = event.data;
  }
  has_tool_call_ |= delta.role == Delta::Role::tool_call;
  if (delta.role == Delta::Role::opening && answer_.openings.contains(delta.name))
    return Verdict::withheld;
  if (is_closing || !held_.empty() || (has_tool_call_ && holds_tool_calls_)) {
    held_.push_back({std::string(event.head()), std::string(event.data)});
    return Verdict::withheld;
  }
  if (delta.role == Delta::Role::text) return take_text(event, delta);
  if (delta.role == Delta::Role::opening) answer_.openings.emplace(delta.name, event.data);
  return passed(event.data, delta);
}

Splicer::Verdict Splicer::take_text(const Event& event, Delta delta) {
  std::string& text = delta.is_reasoning ? answer_.reasoning : answer_.content;
  std::size_t& position = delta.is_reasoning ? reasoning_passed_ : content_passed_;
  const bool was_replaying = is_replaying();
  if (!delta.is_reasoning) answer_.has_uncounted_block = false;
  if (!has_new_text_ && text.size() >= shortest_echo && delta.text.starts_with(text)) position = 0;

  const std::string_view known = std::string_view(text).substr(position, delta.text.size());
  if (!delta.text.starts_with(known)) return Verdict::diverged;
  position += known.size();
  const bool is_repeated = was_replaying || !known.empty();
  delta.text.remove_prefix(known.size());
  if (delta.text.empty() && is_repeated) return Verdict::withheld;
  if (is_replaying()) return Verdict::diverged;  // It goes on with the wrong one of the two texts.

  text += delta.text;
  position = text.size();
  has_new_text_ |= !delta.text.empty();
  fewest_tokens_.value += delta.text.empty() ? 0U : 1U;
  std::vector<json::Edit> edits;
  if (is_repeated) format_.write_text(event.data, delta, edits);
  return passed(event.data, delta, std::move(edits));
}

bool Splicer::is_replaying() const {
  return content_passed_ < answer_.content.size() || reasoning_passed_ < answer_.reasoning.size();
}

Splicer::Verdict Splicer::passed(std::string_view data, const Delta& delta,
                                 std::vector<json::Edit> edits) {
  if (is_first_) return Verdict::pass;
  amended_ = amend(data, delta, std::move(edits));
  return Verdict::amended;
}

std::string Splicer::amend(std::string_view data, const Delta& delta,
                           std::vector<json::Edit> edits) const {
  format_.amend(data, delta, answer_, edits);
  if (extension_ && delta.role == Delta::Role::closing)
    extension_->amend(data, answer_.usage, edits);
  return json::edited(data, edits);
}

std::vector<json::Edit> Splicer::resuming_edits() const {
  std::vector<json::Edit> edits;
  if (answer_.content.empty() && answer_.reasoning.empty()) return edits;
  format_.resume(request_, answer_, edits);
  return edits;
}

Tokens Splicer::tokens_kept(Tokens resumed_prompt) const {
  if (fewest_tokens_ == Tokens{}) return {};
  return std::max(std::min(resumed_prompt - answer_.usage.prompt, most_tokens_), fewest_tokens_);
}

void Splicer::note_cut(const Usage& used) {
  if (answer_.usage.prompt == Tokens{}) answer_.usage.prompt = used.prompt;
  most_tokens_ = answer_.kept + used.output;
}

void Splicer::begin_resumed(Tokens kept) {
  begin_stream();
  answer_.kept = kept;
  content_passed_ = answer_.content.size();
  reasoning_passed_ = answer_.reasoning.size();
}

void Splicer::begin_replay() {
  begin_stream();
  answer_.kept = {};
  content_passed_ = reasoning_passed_ = 0;
}

void Splicer::begin_stream() {
  held_.clear();
  answer_.has_uncounted_block = !answer_.content.empty();
  is_first_ = has_new_text_ = has_tool_call_ = says_complete_ = false;
  holds_tool_calls_ = true;
}

std::vector<Splicer::Frame> Splicer::ending() const {
  std::vector<Frame> frames = held_;
  if (is_first_) return frames;
  for (Frame& frame : frames) frame.data = amend(frame.data, format_.read(frame.data), {});
  return frames;
}

}  // namespace oomless::protocol
