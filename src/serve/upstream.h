#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "net/address.h"
#include "net/connection.h"

namespace oomless::serve {

/// The way to an engine.
class Upstream {
 public:
  struct Reply {
    int status = 0;
    std::string body;
  };

  /// `key`, if not empty, goes with the gateway's own calls.
  Upstream(net::Url url, std::string key);

  [[nodiscard]] const net::Url& url() const { return url_; }

  net::Task<net::Io<net::Socket>> connect(net::Waiter& waiter, Instant deadline);

  /// A connection that has carried a whole reply, and is too fresh for the engine to have closed.
  [[nodiscard]] std::optional<net::Socket> take_idle();
  void keep_idle(net::Socket socket);
  void drop_idle(Instant older_than);

  /// The head of a request for `target`, which is relative to the engine's prefix. Without a
  /// `body_size`, the body is chunked.
  [[nodiscard]] std::string format_head(std::string_view method, std::string_view target,
                                        const net::Headers& headers,
                                        std::optional<std::size_t> body_size,
                                        bool keep_alive) const;

  /// A call of the gateway's own: a GET, or with a body a POST of JSON.
  net::Task<net::Io<Reply>> call(net::Waiter& waiter, std::string_view target,
                                 std::string_view body, Instant deadline);

 private:
  struct Idle {
    net::Socket socket;
    Instant since;
  };

  net::Url url_;
  std::string key_;
  std::string host_;
  std::string reachable_host_;  ///< The numeric address that last took a connection.
  std::deque<Idle> idle_;       ///< The oldest first.
};

}  // namespace oomless::serve
