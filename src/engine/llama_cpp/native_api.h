#pragma once

// llama-server's own forms of request.

#include "protocol/request.h"

namespace oomless::engine::llama_cpp {

extern const protocol::Endpoint native_completion;

/// Its text is in `input_prefix`, `input_suffix`, `input_extra` and `prompt`.
extern const protocol::Endpoint infill;

}  // namespace oomless::engine::llama_cpp
