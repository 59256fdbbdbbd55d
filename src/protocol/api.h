#pragma once

#include <span>
#include <string>
#include <string_view>

#include "protocol/error.h"
#include "protocol/events.h"
#include "protocol/request.h"

namespace oomless::protocol {

/// A path that is known by name. Its name labels logs and metrics.
struct Route {
  std::string_view path;
  const Endpoint* endpoint = nullptr;  ///< Null where the body is passed on without being parsed.
  bool generates_on_get = false;
};

/// One client-facing API: its routes, and the form of its replies and errors.
struct Api {
  /// Whether a client that asks for `path` speaks this API.
  bool (*owns_path)(std::string_view path);
  std::span<const Route> routes;
  std::span<const ReplyField> reply_fields;

  /// Whether `body` is an error in this API's form.
  bool (*is_error)(std::string_view body);
  std::string (*format_error)(const ApiError& error);

  /// Frames an error, whose JSON is `body`, as the last event of a stream.
  std::string (*frame_error)(const ApiError& error, std::string_view body);

  bool allows_comments = true;  ///< Its streams are server-sent events.

  /// The engine's own error where that has the right form, and else one made from `error`.
  [[nodiscard]] std::string error_body(const ApiError& error) const;
  [[nodiscard]] std::string error_event(const ApiError& error) const {
    return frame_error(error, error_body(error));
  }
};

[[nodiscard]] std::span<const Api* const> all_apis();

/// OpenAI's, for a path that no other API owns.
[[nodiscard]] const Api& api_of(std::string_view path);

}  // namespace oomless::protocol
