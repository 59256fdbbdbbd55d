#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "engine/command.h"

namespace oomless::engine::openai {

enum class Api { chat, completion };

/// The most prompts in one request.
inline constexpr std::size_t max_prompts = 1024;

/// What a request says about its own size. Its views point into the body that it was read from.
struct Request {
  Api api = Api::chat;
  std::string_view body;
  std::vector<std::string_view> prompts;  ///< A completion's, as JSON. A chat has none.

  /// The field that sets the output limit, and its value. A field without a value asks for no
  /// limit.
  std::string_view limit_field;
  std::optional<Tokens> limit;

  std::uint64_t choices = 1;
  std::optional<std::uint32_t> slot;
  bool stream = false;
  bool wants_progress = false;
  bool has_media = false;
  bool has_adapters = false;

  /// A streamed reply would differ from a whole one by more than its form.
  bool needs_whole_reply = false;

  /// The start of a long prompt: two requests that have the same one can share cached work.
  std::string_view opening;
};

/// The fields that bound the output, from the one that llama-server prefers.
inline constexpr std::array<std::string_view, 3> limit_fields = {
    "n_predict", "max_completion_tokens", "max_tokens"};

/// Reads a request as the engine of that kind will. Errors quote nothing from the body.
[[nodiscard]] Result<Request> read_request(Api api, std::string_view body, Kind kind);

}  // namespace oomless::engine::openai
