#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "platform/net/tls.h"

namespace oomless::net {

inline constexpr std::uint16_t https_port = 443;

/// A host and port, or the path of a Unix socket.
struct Address {
  std::string host;
  std::uint16_t port = 0;

  /// A host that ends in `.sock` is a path, as in an engine's `--host`.
  [[nodiscard]] bool is_unix_socket() const { return host.ends_with(".sock"); }

  /// `127.0.0.1:8080`, `[::1]:8080` or the path.
  [[nodiscard]] std::string to_string() const;
};

struct Url {
  Address address;
  std::string path;  ///< Empty, or starting with a slash; never ending with one.
  TlsContext tls;    ///< For `https://`: whose certificates are trusted.

  [[nodiscard]] std::string to_string() const {
    return (tls ? "https://" : "http://") + address.to_string() + path;
  }
};

/// Reads `HOST:PORT`, `[IPV6]:PORT`, `:PORT` (every interface), `PORT` (loopback) or `PATH.sock`.
[[nodiscard]] Result<Address> parse_address(std::string_view text);

/// Reads `http[s]://HOST[:PORT][/PATH]`. The scheme may be left out. HTTPS trusts the system's CAs.
[[nodiscard]] Result<Url> parse_url(std::string_view text);

}  // namespace oomless::net
