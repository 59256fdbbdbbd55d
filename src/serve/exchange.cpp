#include "serve/exchange.h"

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"

namespace oomless::serve {
namespace {

using net::Fault;
using net::Io;
using net::Task;

Refused too_large(Bytes limit) {
  return refused(413, "request_too_large",
                 fmt::format("The request's body is over the limit of {}.", format_size(limit)));
}

Refused unreadable(Fault fault) {
  if (fault == Fault::timeout) {
    return refused(
        408, "request_timeout",
        fmt::format("The body did not arrive within {}.", format_duration(body_timeout)));
  }
  if (fault == Fault::closed) return client_left();
  return invalid_request("The request's body is not framed as HTTP/1.1 requires.");
}

}  // namespace

bool is_event_stream(const net::Headers& headers) {
  return std::ranges::any_of(headers, [](const net::Header& header) {
    return equal_ignoring_case(header.name, "Content-Type") &&
           header.value.starts_with("text/event-stream");
  });
}

Task<Granted<>> Exchange::read_body(const Limits& limits) {
  if (head_.content_length > limits.max_body.value) co_return too_large(limits.max_body);
  if (!client_.body_has_ended() && equal_ignoring_case(head_.header("Expect"), "100-continue")) {
    const Io<> sent = co_await client_.write("HTTP/1.1 100 Continue\r\n\r\n", "", write_patience);
    if (!sent) co_return client_left();
  }
  while (!client_.body_has_ended()) {
    const Io<> read = co_await client_.read_some_body(body_, arrival_ + body_timeout);
    record_.received = Bytes{body_.size()};
    if (!read) co_return unreadable(read.error());
    if (body_.size() > limits.max_body.value) co_return too_large(limits.max_body);
    if (!share_.resize(body_.size())) {
      co_return refused(429, "queue_full",
                        fmt::format("The requests that are waiting fill the queue's {}.",
                                    format_size(limits.queue_bytes)));
    }
  }
  arrival_ = Clock::now();  // A slow upload is not time in the queue.
  co_return Granted<>();
}

void Exchange::drop_body() {
  std::string().swap(body_);
  require(share_.resize(0), "a share can always shrink");
}

void Exchange::watch_client(bool watch) {
  if (watch) {
    waiter_.interrupt_when([&client = client_] { return client.peer_has_left(); });
  } else {
    waiter_.interrupt_when({});
  }
}

void Exchange::begin(int status, net::Headers headers, std::optional<std::uint64_t> length) {
  require(state_ == State::unanswered, "a request is answered once");
  state_ = State::begun;
  record_.status = status;
  has_events_ = !length && is_event_stream(headers);
  keep_alive_ = keep_alive_ && client_.body_has_ended();
  const bool has_body = head_.method != "HEAD" && status != 204 && status != 304;
  chunked_ = has_body && !length && head_.http_1_1;
  if (length) headers.push_back({"Content-Length", std::to_string(*length)});
  if (chunked_) headers.push_back({"Transfer-Encoding", "chunked"});
  if (!keep_alive_) headers.push_back({"Connection", "close"});
  unsent_ = net::format_response(status, headers);
}

Task<Granted<>> Exchange::write(std::string_view piece) {
  const Io<> written = co_await client_.write(unsent_, piece, write_patience);
  unsent_.clear();
  if (written) co_return Granted<>();
  state_ = State::broken;
  co_return client_left();
}

Task<Granted<>> Exchange::send(std::string_view piece) {
  if (piece.empty() || head_.method == "HEAD") co_return Granted<>();
  record_.sent += Bytes{piece.size()};
  if (chunked_) {
    unsent_.append(fmt::format("{:x}\r\n", piece.size())).append(piece);
    piece = "\r\n";
  }
  co_return co_await write(piece);
}

Task<Granted<>> Exchange::end() {
  if (state_ != State::begun) co_return client_left();
  state_ = State::ended;
  co_return co_await write(chunked_ ? "0\r\n\r\n" : "");
}

Task<> Exchange::reply(int status, net::Headers headers, std::string_view body) {
  begin(status, std::move(headers), body.size());
  Granted<> sent = co_await send(body);
  if (sent) sent = co_await end();
  if (!sent) record_.outcome = sent.error().code;
}

net::Headers Exchange::local_headers(std::string_view content_type) const {
  net::Headers headers{{"Content-Type", std::string(content_type)}};
  if (const std::string_view origin = head_.header("Origin"); !origin.empty()) {
    headers.push_back({"Access-Control-Allow-Origin", std::string(origin)});
    headers.push_back({"Access-Control-Expose-Headers", "Retry-After"});
  }
  return headers;
}

Task<> Exchange::reply_locally(int status, std::string_view content_type, std::string_view body) {
  co_await reply(status, local_headers(content_type), body);
}

Task<> Exchange::refuse(Refusal refusal, std::chrono::seconds retry_after) {
  if (state_ == State::ended || state_ == State::broken || refusal.status == client_left_status) {
    if (state_ == State::unanswered) record_.status = client_left_status;
    state_ = State::broken;
  } else if (state_ == State::unanswered) {
    net::Headers headers = local_headers("application/json");
    if (refusal.status == 429 || refusal.status == 503) {
      headers.push_back({"Retry-After", std::to_string(retry_after.count())});
    }
    const std::string body = refusal.body();
    co_await reply(refusal.status, std::move(headers), body);
  } else if (has_events_) {
    const std::string event = fmt::format("data: {}\n\n", refusal.body());
    const Granted<> sent = co_await send(event);
    if (sent) co_await end();
  } else {
    state_ = State::broken;
  }
  record_.outcome = refusal.code;
}

}  // namespace oomless::serve
