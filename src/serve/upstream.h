#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "net/address.h"
#include "net/connection.h"

namespace oomless::serve {

/// The way to the engine. Each request has a connection of its own, since closing it is how the
/// engine is told to stop.
class Upstream {
 public:
  struct Reply {
    int status = 0;
    std::string body;
  };

  /// `key`, if not empty, goes with the gateway's own calls.
  Upstream(net::Url url, std::string key) : url_(std::move(url)), key_(std::move(key)) {}

  net::Task<net::Io<net::Socket>> connect(net::Waiter& waiter, Instant deadline);

  /// The head of a request for `target`, which is relative to the engine's prefix.
  [[nodiscard]] std::string format_head(std::string_view method, std::string_view target,
                                        net::Headers headers, std::size_t body_size) const;

  /// A call of the gateway's own: a GET, or with a body a POST of JSON.
  net::Task<net::Io<Reply>> call(net::Waiter& waiter, std::string_view target,
                                 std::string_view body, Instant deadline);

 private:
  net::Url url_;
  std::string key_;
  std::string reachable_host_;  ///< The numeric address that last took a connection.
};

}  // namespace oomless::serve
