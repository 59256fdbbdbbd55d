#pragma once

// Readers of a request's input, which endpoints share. Each returns the JSON that holds the text.

#include <string_view>

#include "protocol/request.h"

namespace oomless::protocol {

/// A conversation in `messages`.
[[nodiscard]] Result<std::string_view> read_messages(json::Shortcuts shortcuts, Request& request);

/// One prompt or several in `prompt`, each as text or as tokens.
[[nodiscard]] Result<std::string_view> read_prompts(json::Shortcuts shortcuts, Request& request);

/// One input, of text or of typed parts, which may continue a stored conversation.
[[nodiscard]] Result<std::string_view> read_parts(json::Shortcuts shortcuts, Request& request);

/// Independent texts, as to embed or to rank. In a form that is not known, the body stands for
/// them.
[[nodiscard]] Result<std::string_view> read_texts(json::Shortcuts shortcuts, Request& request);

}  // namespace oomless::protocol
