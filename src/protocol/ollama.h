#pragma once

// The Ollama API, which other servers offer too.

#include "protocol/api.h"

namespace oomless::protocol::ollama {

extern const Api api;

extern const Endpoint chat;
extern const Endpoint generate;
extern const Endpoint embed;

}  // namespace oomless::protocol::ollama
