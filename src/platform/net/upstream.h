#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "platform/net/address.h"
#include "platform/net/connection.h"

namespace oomless::net {

inline constexpr Duration connect_timeout = std::chrono::seconds(10);
inline constexpr Bytes max_reply = mebibytes(256);  ///< A reply that is held whole, or one event.

/// The way to an engine.
class Upstream {
 public:
  struct Reply {
    int status = 0;
    std::string body;
  };

  /// `key`, if not empty, goes with our own calls.
  Upstream(Url url, std::string key);

  [[nodiscard]] const Url& url() const { return url_; }

  Task<Io<Socket>> connect(Waiter& waiter, Instant deadline);

  /// Why the last connection failed, if TLS was the cause. Otherwise empty.
  [[nodiscard]] const std::string& tls_failure() const { return tls_failure_; }

  /// A connection that has carried a whole reply, and is too fresh for the engine to have closed.
  [[nodiscard]] std::optional<Socket> take_idle();
  void keep_idle(Socket socket);
  void drop_idle(Instant older_than);

  /// The first line of a request for `target`, which is relative to the engine's prefix.
  [[nodiscard]] std::string begin_head(std::string_view method, std::string_view target) const;

  /// Adds the headers of this hop, and the blank line. Without a `body_size`, the body is chunked.
  /// `host` takes the place of the engine's own name.
  void end_head(std::string& head, std::optional<std::size_t> body_size, bool keep_alive,
                std::optional<std::string_view> host = std::nullopt) const;

  /// A call of our own: a GET, or with a body a POST of JSON.
  Task<Io<Reply>> call(Waiter& waiter, std::string_view target, std::string_view body,
                       Instant deadline);

  /// The same outside any loop. It blocks.
  [[nodiscard]] Io<Reply> call(std::string_view target, std::string_view body, Duration timeout);

  /// A call on an idle connection if there is one, which is idle again afterwards. It is repeated
  /// if the engine has closed that connection, so it must change nothing there.
  Task<Io<Reply>> call_kept_alive(Waiter& waiter, std::string_view target, std::string_view body,
                                  Instant deadline);

  /// What `call` sends.
  [[nodiscard]] std::string own_head(std::string_view target, std::string_view body,
                                     bool keep_alive = false) const;

 private:
  struct Idle {
    Socket socket;
    Instant since;
  };

  Task<Io<Reply>> call_on(Socket socket, Waiter& waiter, std::string_view target,
                          std::string_view body, Instant deadline, bool keep_alive);

  Url url_;
  std::string key_;
  std::string host_;
  std::string tls_failure_;
  std::string reachable_host_;  ///< The numeric address that last took a connection.
  std::deque<Idle> idle_;       ///< The oldest first.
};

}  // namespace oomless::net
