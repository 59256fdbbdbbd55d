#pragma once

#include <optional>
#include <string_view>

#include "engine/protocol/counting.h"
#include "protocol/request.h"

namespace oomless::engine::llama_cpp {

/// The route that renders a chat request, and the member of its reply that has the prompt.
inline constexpr std::string_view template_route = "/apply-template";
inline constexpr std::string_view prompt_field = "prompt";

extern const Tokenizer server_tokenizer;

[[nodiscard]] CountingSupport read_counting_support(ServerReplies& server);

/// A request that overflows the shared pool fails the others too, so each is counted.
[[nodiscard]] std::optional<TokenCounting> counting_for(const protocol::Request& request);

}  // namespace oomless::engine::llama_cpp
