#pragma once

#include <optional>

#include "engine/protocol/counting.h"
#include "engine/protocol/server_replies.h"

namespace oomless::engine::llama_cpp {

/// Has the server render a conversation turn by turn, and measures what its template adds. Empty
/// for a template or a tokenizer that no `TemplateOverhead` describes.
[[nodiscard]] std::optional<TemplateOverhead> measure_template(ServerReplies& server);

}  // namespace oomless::engine::llama_cpp
