#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "platform/net/http.h"
#include "platform/net/tls.h"

namespace oomless::gateway {

/// The key that a request carries, in OpenAI's way or in Anthropic's.
[[nodiscard]] std::string_view api_key_of(const net::Head& head);

/// True too where there are no `keys`.
[[nodiscard]] bool has_valid_key(std::span<const std::string> keys, const net::Head& head);

[[nodiscard]] Result<net::TlsContext> read_tls(const std::string& certificate_file,
                                               const std::string& key_file);

}  // namespace oomless::gateway
