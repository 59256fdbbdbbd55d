#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tl/expected.hpp>

#include "base/units.h"

namespace oomless::gateway {

/// The form in which a route's clients expect errors.
enum class Dialect { openai, responses, anthropic, ollama };

/// Why a request gets no answer from the model.
struct Refusal {
  int status = 0;
  std::string_view code;  ///< A constant: it is logged, and labels a metric.
  std::string message;
  std::string_view param;
  std::string engine_body;  ///< The engine's own error, which is sent if it has the right form.

  [[nodiscard]] std::string body(Dialect dialect) const;

  /// As the end of a stream.
  [[nodiscard]] std::string event(Dialect dialect) const;
};

template <class T = void>
using Granted = tl::expected<T, Refusal>;
using Refused = tl::unexpected<Refusal>;

/// The status that proxies log for a client that has gone. It is never sent.
inline constexpr int client_left_status = 499;

[[nodiscard]] Refused refused(int status, std::string_view code, std::string message,
                              std::string_view param = {});
[[nodiscard]] Refused invalid_request(std::string message, std::string_view param = {});

/// In the words that agents look for before they shorten their history.
[[nodiscard]] Refused too_long(Tokens maximum, std::string_view figures,
                               std::string_view param = {});
[[nodiscard]] Refused not_ready(std::string_view reason);
[[nodiscard]] Refused upstream_failed(std::string_view what_happened);
[[nodiscard]] Refused client_left();

/// An error of the engine's. One that says that the prompt is longer than `window` becomes
/// `too_long`.
[[nodiscard]] Refused engine_error(int status, std::string body, Tokens window);

}  // namespace oomless::gateway
