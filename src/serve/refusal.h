#pragma once

#include <string>
#include <string_view>

#include <tl/expected.hpp>

namespace oomless::serve {

/// Why a request gets no answer from the model.
struct Refusal {
  int status = 0;
  std::string_view code;  ///< A constant: it is logged, and labels a metric.
  std::string message;
  std::string_view param;
  std::string engine_body;  ///< The engine's own error, to be sent in place of the rest.

  /// In the OpenAI API's form.
  [[nodiscard]] std::string body() const;
};

template <class T = void>
using Granted = tl::expected<T, Refusal>;
using Refused = tl::unexpected<Refusal>;

/// The status that proxies log for a client that has gone. It is never sent.
inline constexpr int client_left_status = 499;

[[nodiscard]] Refused refused(int status, std::string_view code, std::string message,
                              std::string_view param = {});
[[nodiscard]] Refused invalid_request(std::string message, std::string_view param = {});
[[nodiscard]] Refused not_ready(std::string_view reason);
[[nodiscard]] Refused upstream_failed(std::string_view what_happened);
[[nodiscard]] Refused client_left();
[[nodiscard]] Refused engine_error(int status, std::string body);

}  // namespace oomless::serve
