#pragma once

// Anthropic's Messages API.

#include "protocol/api.h"

namespace oomless::protocol::anthropic {

extern const Api api;
extern const Endpoint messages;

/// The route that counts the tokens of such a request, and the member of its reply that has them.
inline constexpr std::string_view count_route = "/v1/messages/count_tokens";
inline constexpr std::string_view count_field = "input_tokens";

}  // namespace oomless::protocol::anthropic
