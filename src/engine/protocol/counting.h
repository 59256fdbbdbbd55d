#pragma once

#include <optional>
#include <string_view>

#include "base/units.h"
#include "engine/protocol/server_replies.h"

namespace oomless::engine {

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
