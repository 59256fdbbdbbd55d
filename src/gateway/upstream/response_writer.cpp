#include "gateway/upstream/response_writer.h"

#include <algorithm>
#include <utility>

#include "platform/net/upstream.h"

namespace oomless::gateway {

using admission::Progress;
using protocol::Event;

ResponseWriter::ResponseWriter(Exchange& exchange, admission::Ticket* ticket, const Mode& mode)
    : exchange_(exchange), ticket_(ticket), mode_(mode) {
  if (mode.assemble) assembler_.emplace(*mode.endpoint);
}

void ResponseWriter::open(net::Headers headers) {
  is_continued_ = headers_.has_value();
  if (!is_continued_) headers_ = std::move(headers);
  usage_.reset();
  events_ = shown_ = {};
  progress_ = Progress::sent;
  is_whole_ = was_limited_ = false;
}

HttpResult<> ResponseWriter::take(const Event& event) {
  is_whole_ |= event.is_last;
  has_advanced_ |= event.type != Event::Type::comment;
  if (event.type == Event::Type::progress) {
    progress_ = std::max(progress_, Progress::prefilling);
    if (is_continued_) exchange_.keep_alive();
    if (mode_.drop_progress || is_continued_) return {};
  }
  if (event.type != Event::Type::content) {
    const bool is_kept_for_the_end = splicer_ && event.type == Event::Type::done;
    ends_with_done_ |= is_kept_for_the_end;
    if (!assembler_ && !is_kept_for_the_end) undelivered_ += event.text;
    return {};
  }
  if (mode_.endpoint != nullptr)
    progress_ = std::max(progress_, event.is_preamble ? Progress::prefilling : Progress::decoding);
  ++events_.value;
  if (event.usage) {
    // One API gives the prompt in its first event, and the output in its last.
    const Tokens prompt = usage_ ? usage_->prompt : Tokens{};
    usage_ = {std::max(event.usage->prompt, prompt), event.usage->output};
  }
  if (mode_.tracks_tail) note_shown(event);

  using Verdict = protocol::Splicer::Verdict;
  const Verdict verdict = splicer_ ? splicer_->take(event) : Verdict::pass;
  if (verdict == Verdict::amended) return add(event.head(), splicer_->amended());
  if (verdict == Verdict::diverged) {
    has_diverged_ = true;
    return cannot_continue();
  }
  if (verdict == Verdict::withheld) return {};
  if (assembler_) return add(event.head(), event.data);
  undelivered_ += event.text;
  return {};
}

void ResponseWriter::note_shown(const Event& event) {
  using protocol::Delta;
  const Delta delta = mode_.endpoint->stream_format->read(event.data);
  if (delta.role == Delta::Role::tool_call || !delta.text.empty()) shown_ = output();
  was_limited_ |= protocol::has_finish_reason(event) && !delta.says_complete;
}

HttpResult<> ResponseWriter::add(std::string_view head, std::string_view data) {
  if (!assembler_) {
    undelivered_.append(head).append(data).append("\n\n");
    return {};
  }
  assembled_ += Bytes{data.size()};
  if (assembled_ > net::max_reply) return upstream_failed("sent too much");
  if (!assembler_->add(data)) return upstream_failed("sent a broken reply");
  return {};
}

void ResponseWriter::deliver() {
  if (std::exchange(has_advanced_, false) && ticket_ != nullptr) {
    const Instant now = Clock::now();
    std::optional<Duration>& first_token = exchange_.record().first_token;
    if (progress_ == Progress::decoding && !first_token) first_token = now - exchange_.arrival();
    ticket_->note_progress(progress_, now);
    ticket_->note_output(output());
    if (!undelivered_.empty()) last_delivery_ = now;
    if (splicer_ && now - last_delivery_ > keep_alive_interval) exchange_.keep_alive();
  }
  if (undelivered_.empty()) return;
  if (!exchange_.has_begun()) exchange_.begin(200, std::move(*headers_), std::nullopt);
  exchange_.send(undelivered_);
  std::string().swap(undelivered_);
}

void ResponseWriter::note_bytes(Instant now) {
  if (ticket_ != nullptr) ticket_->note_progress(Progress::sent, now);
}

void ResponseWriter::hold_whole(net::Headers headers, std::string reply) {
  note_whole(reply);
  headers_ = std::move(headers);
  undelivered_ = std::move(reply);
  is_holding_whole_ = true;
}

HttpResult<> ResponseWriter::finish() {
  if (!headers_) return {};
  if (is_holding_whole_) {
    exchange_.reply(200, std::move(*headers_), undelivered_);
    return {};
  }
  if (splicer_) {
    for (const protocol::Splicer::Frame& frame : splicer_->ending())
      TRY(add(frame.head, frame.data));
    if (!assembler_ && ends_with_done_) undelivered_ += "data: [DONE]\n\n";
  }
  if (assembler_) {
    net::remove_header(*headers_, "Content-Type");
    headers_->push_back({"Content-Type", "application/json; charset=utf-8"});
    exchange_.reply(200, std::move(*headers_), assembler_->reply());
    return {};
  }
  if (!exchange_.has_begun()) exchange_.begin(200, std::move(*headers_), std::nullopt);
  exchange_.send(undelivered_);
  exchange_.end();
  return {};
}

}  // namespace oomless::gateway
