#pragma once

// OpenAI's chat, completions and embeddings.

#include "protocol/api.h"

namespace oomless::protocol::openai {

extern const Api api;

extern const Endpoint chat;
extern const Endpoint completions;

/// Also reranking, and any route that reads texts and generates none.
extern const Endpoint embeddings;

/// The edits that turn a request for a whole reply into one for a stream with its usage.
void write_stream(std::vector<json::Edit>& edits);

[[nodiscard]] bool is_error(std::string_view body);
[[nodiscard]] std::string format_error(const ApiError& error);

}  // namespace oomless::protocol::openai
