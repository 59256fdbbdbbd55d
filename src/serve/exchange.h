#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "net/connection.h"
#include "serve/allowance.h"
#include "serve/options.h"
#include "serve/record.h"
#include "serve/refusal.h"

namespace oomless::serve {

/// One request from a client, and the response to it.
class Exchange {
 public:
  Exchange(net::Connection& client, net::Waiter& waiter, net::Head head, Allowance& bodies)
      : client_(client), waiter_(waiter), head_(std::move(head)), share_(bodies) {}

  [[nodiscard]] const net::Head& head() const { return head_; }
  [[nodiscard]] net::Waiter& waiter() const { return waiter_; }
  [[nodiscard]] Instant arrival() const { return arrival_; }
  [[nodiscard]] Record& record() { return record_; }

  net::Task<Granted<>> read_body(const Limits& limits);
  [[nodiscard]] std::string_view body() const { return body_; }

  /// Frees the body, once the engine has it.
  void drop_body();

  /// Whether the client's leaving interrupts every wait.
  void watch_client(bool watch);

  /// A whole response.
  net::Task<> reply(int status, net::Headers headers, std::string_view body);

  /// A whole response of the gateway's own, which a web page may read as it may the engine's.
  net::Task<> reply_locally(int status, std::string_view content_type, std::string_view body);

  /// Ends the response with `refusal`, in whichever way is still open: as the response, as its last
  /// event, or by breaking it off. `retry_after` is sent where waiting can help.
  net::Task<> refuse(Refusal refusal, std::chrono::seconds retry_after);

  /// A response in pieces. Its head leaves with the first piece.
  void begin(int status, net::Headers headers, std::optional<std::uint64_t> length);
  net::Task<Granted<>> send(std::string_view piece);
  net::Task<Granted<>> end();

  [[nodiscard]] bool has_begun() const { return state_ != State::unanswered; }

  /// Whether the connection can carry another request.
  [[nodiscard]] bool can_continue() const { return state_ == State::ended && keep_alive_; }
  void close_afterwards() { keep_alive_ = false; }

 private:
  enum class State { unanswered, begun, ended, broken };

  [[nodiscard]] net::Headers local_headers(std::string_view content_type) const;
  net::Task<Granted<>> write(std::string_view piece);

  net::Connection& client_;
  net::Waiter& waiter_;
  net::Head head_;
  std::string body_;
  Allowance::Share share_;
  Instant arrival_ = Clock::now();
  Record record_;
  State state_ = State::unanswered;
  std::string unsent_;
  bool keep_alive_ = head_.keep_alive && head_.http_1_1;
  bool chunked_ = false;
  bool has_events_ = false;
};

/// Whether `headers` announce server-sent events.
[[nodiscard]] bool is_event_stream(const net::Headers& headers);

}  // namespace oomless::serve
