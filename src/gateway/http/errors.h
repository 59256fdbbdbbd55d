#pragma once

// The errors that the gateway sends. protocol/api.h puts them in the form of the client's API.

#include <string>
#include <string_view>

#include <tl/expected.hpp>

#include "base/units.h"
#include "protocol/error.h"

namespace oomless::gateway {

using protocol::ApiError;

/// A step's value, or the error response that ends the request.
template <class T = void>
using HttpResult = tl::expected<T, ApiError>;
using Rejection = tl::unexpected<ApiError>;

/// The status that proxies log for a client that has gone. It is never sent.
inline constexpr int client_left_status = 499;

[[nodiscard]] Rejection reject(int status, std::string_view code, std::string message,
                               std::string_view param = {});
[[nodiscard]] Rejection invalid_request(std::string message, std::string_view param = {});

/// In the words that agents look for before they shorten their history.
[[nodiscard]] Rejection too_long(Tokens maximum, std::string_view figures,
                                 std::string_view param = {});
[[nodiscard]] Rejection not_ready(std::string_view reason);
[[nodiscard]] Rejection upstream_failed(std::string_view what_happened);
[[nodiscard]] Rejection cannot_continue();
[[nodiscard]] Rejection client_left();

/// An error of the engine's. One that says that the prompt is longer than `window` becomes
/// `too_long`.
[[nodiscard]] Rejection engine_error(int status, std::string body, Tokens window);

}  // namespace oomless::gateway
