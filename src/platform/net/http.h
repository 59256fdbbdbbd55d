#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oomless::net {

struct Header {
  std::string name;
  std::string value;
};
using Headers = std::vector<Header>;

/// The first line and the headers of a request or a response.
struct Head {
  std::string method;  ///< A request's.
  std::string target;  ///< A request's.
  int status = 0;      ///< A response's.
  Headers headers;
  std::optional<std::uint64_t> content_length;
  bool http_1_1 = true;
  bool keep_alive = true;

  /// The value of the first header of that name, or an empty one.
  [[nodiscard]] std::string_view header(std::string_view name) const;

  /// The target without its query.
  [[nodiscard]] std::string_view path() const;
};

/// The headers that a proxy passes on: all but those that describe one connection or its framing.
[[nodiscard]] Headers end_to_end_headers(Headers headers);

void remove_header(Headers& headers, std::string_view name);

[[nodiscard]] std::string format_request(std::string_view method, std::string_view target,
                                         const Headers& headers);
[[nodiscard]] std::string format_response(int status, const Headers& headers);

}  // namespace oomless::net
