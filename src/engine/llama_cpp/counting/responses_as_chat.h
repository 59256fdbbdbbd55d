#pragma once

#include <optional>
#include <string>

#include "protocol/request.h"

namespace oomless::engine::llama_cpp {

/// The chat request that llama-server turns a Responses request into, for the builds that cannot
/// count one. Empty where it has an item that those builds do not know.
[[nodiscard]] std::optional<std::string> responses_as_chat(const protocol::Request& request);

}  // namespace oomless::engine::llama_cpp
