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
  events_ = {};
  progress_ = Progress::sent;
  is_whole_ = false;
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
    if (!assembler_ && !is_kept_for_the_end) undelivered_ += event.text;
    return {};
  }
  if (mode_.endpoint != nullptr) progress_ = Progress::decoding;
  ++events_.value;
  if (event.usage) {  // A stream may report its prompt at the start, and its output at the end.
    const Tokens earlier = usage_ ? usage_->prompt : Tokens{};
    usage_ = event.usage;
    if (usage_->prompt == Tokens{}) usage_->prompt = earlier;
  }
  if (!splicer_) return add(event.data, event.text);
  const std::string data = splicer_->take(event);
  return data.empty() ? HttpResult<>() : add(data, {});
}

HttpResult<> ResponseWriter::add(std::string_view data, std::string_view text) {
  if (assembler_) {
    assembled_ += Bytes{data.size()};
    if (assembled_ > net::max_reply) return upstream_failed("sent too much");
    if (!assembler_->add(data)) return upstream_failed("sent a broken reply");
  } else if (text.empty()) {
    undelivered_.append("data: ").append(data).append("\n\n");
  } else {
    undelivered_ += text;
  }
  return {};
}

void ResponseWriter::deliver() {
  if (std::exchange(has_advanced_, false) && ticket_ != nullptr) {
    const Instant now = Clock::now();
    std::optional<Duration>& first_token = exchange_.record().first_token;
    if (progress_ == Progress::decoding && !first_token) first_token = now - exchange_.arrival();
    ticket_->note_progress(progress_, now);
    ticket_->note_output(output());
  }
  if (undelivered_.empty()) return;
  if (!exchange_.has_begun()) exchange_.begin(200, std::move(*headers_), std::nullopt);
  exchange_.send(undelivered_);
  std::string().swap(undelivered_);
}

void ResponseWriter::note_bytes(Instant now) {
  if (ticket_ != nullptr) ticket_->note_progress(Progress::sent, now);
}

HttpResult<> ResponseWriter::finish() {
  if (!headers_) return {};
  if (splicer_) {
    for (const std::string& data : splicer_->ending()) TRY(add(data, {}));
    if (!assembler_) undelivered_ += "data: [DONE]\n\n";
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
