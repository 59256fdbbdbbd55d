#pragma once

#include <optional>
#include <string_view>

#include "base/units.h"
#include "engine/protocol/server_replies.h"

namespace oomless::engine {

/// A byte is at most one token, but Unicode normalisation can first double the bytes beyond ASCII.
[[nodiscard]] Tokens most_tokens_in(std::string_view text);

/// The most that a chat template adds to the text that it is given, as measured on the engine.
struct TemplateOverhead {
  Tokens base;        ///< To a request without tools. It has any default system prompt.
  Tokens each_part;   ///< To a message, a content block or a tool call.
  Tokens each_value;  ///< To an argument of a tool call.

  bool operator==(const TemplateOverhead&) const = default;
};

/// Counts prompts one at a time, for an engine that cannot count a whole request.
struct Tokenizer {
  /// The route that renders a chat request, and the member of its reply that has the prompt.
  std::string_view template_route;
  std::string_view prompt_field;

  /// `prompt` is JSON: a string, or a list of tokens and strings.
  HttpCall (*tokenize)(std::string_view prompt);
  std::optional<Tokens> (*read_count)(std::string_view reply);
};

/// How the tokens of one request can be counted.
struct TokenCounting {
  bool is_required = false;  ///< Otherwise an upper bound will do while there is room to spare.

  /// Either a route that takes the request's body and has the count in `field`, or a tokenizer.
  std::string_view route;
  std::string_view field;
  const Tokenizer* tokenizer = nullptr;
};

}  // namespace oomless::engine
