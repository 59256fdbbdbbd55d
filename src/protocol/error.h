#pragma once

#include <string>
#include <string_view>

namespace oomless::protocol {

inline constexpr std::string_view context_length_exceeded = "context_length_exceeded";

/// An error response, before it is put in the form of the client's API.
struct ApiError {
  int status = 0;
  std::string_view code;  ///< A constant: it is logged, and labels a metric.
  std::string message;
  std::string_view param;
  std::string upstream_body;  ///< The engine's own error, which is sent if it has the right form.
};

/// The message in an error of any API, or else all of `body`.
[[nodiscard]] std::string error_message(std::string_view body);

}  // namespace oomless::protocol
