#pragma once

// OpenAI's Responses API.

#include "protocol/api.h"

namespace oomless::protocol::responses {

extern const Api api;
extern const Endpoint create;

}  // namespace oomless::protocol::responses
