#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json_text.h"
#include "base/units.h"
#include "engine/command.h"

namespace oomless::engine::openai {

/// The forms of request that can be priced: OpenAI's, Anthropic's, and the engines' own.
enum class Api {
  chat,
  completion,
  responses,
  embeddings,  ///< Also reranking, and any route that reads texts and writes none.
  messages,
  llama_completion,
  sglang_generate,
  ollama_chat,
  ollama_generate,
  ollama_embed,
};

[[nodiscard]] constexpr bool is_ollamas(Api api) { return api >= Api::ollama_chat; }
[[nodiscard]] constexpr bool writes_nothing(Api api) {
  return api == Api::embeddings || api == Api::ollama_embed;
}

/// The most prompts in one request.
inline constexpr std::size_t max_prompts = 4096;

/// What a request says about its own size. Its views point into the body that it was read from.
struct Request {
  Api api = Api::chat;
  std::string_view body;
  std::vector<std::string_view> prompts;  ///< As JSON. A conversation has none.
  std::string_view query;                 ///< It is read with each of the prompts.

  /// The field that sets the output limit, and its value. A field without a value asks for no
  /// limit.
  std::string_view limit_field;
  std::optional<Tokens> limit;
  std::optional<Tokens> default_limit;  ///< Of its route, where it names none.

  std::uint64_t choices = 1;
  std::optional<std::uint32_t> slot;
  bool stream = false;
  bool wants_progress = false;
  bool has_adapters = false;
  bool has_tools = false;
  bool has_history = false;  ///< It goes on from a response that the engine keeps.
  bool ignores_end = false;  ///< It writes until its limit.

  std::uint64_t media = 0;  ///< Images and sounds.
  std::size_t media_bytes = 0;
  std::uint64_t logprobs = 0;  ///< Alternatives for each token of output.
  std::uint64_t prompt_logprobs = 0;

  /// A grammar, a seed or the like: the engine keeps a state that the text does not hold.
  bool has_hidden_state = false;

  /// A streamed reply would differ from a whole one by more than its form.
  bool needs_whole_reply = false;

  /// The start of a long prompt: two requests that have the same one can share cached work.
  std::string_view opening;
};

/// Reads a request as the engine of that kind will. Errors quote nothing from the body.
[[nodiscard]] Result<Request> read_request(Api api, std::string_view body, Kind kind);

/// Sets the output limit, in every field that could override it.
void write_limit(const Request& request, Tokens limit, std::vector<json::Edit>& edits);

}  // namespace oomless::engine::openai
