#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"
#include "engine/protocol/server_replies.h"
#include "protocol/request.h"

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

/// What one running engine offers for counting, which depends on its build and its model.
struct CountingSupport {
  /// Empty where the size of a prompt cannot be bounded from its text.
  std::optional<TemplateOverhead> overhead;

  bool has_counting_routes = false;  ///< Each chat API has one, and it counts media too.
  std::string media_marker;          ///< Stands for an image in a prompt. Empty: it takes none.

  bool operator==(const CountingSupport&) const = default;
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

/// Learns the size of an image or a sound from an engine that tells it only as it refuses a prompt
/// for being too long.
struct MediaProbe {
  const Tokenizer* tokenizer = nullptr;

  /// A request for `text`, which has the marker once, and for `base64` in the marker's place.
  HttpCall (*call)(std::string_view text, std::string_view base64);
  std::optional<Tokens> (*read_refused_size)(std::string_view reply);
};

/// How the tokens of one request can be counted.
struct TokenCounting {
  bool is_required = false;  ///< Otherwise an upper bound will do while there is room to spare.

  /// A route that takes the request's body and has the count in `field`, or a tokenizer. Of the
  /// two, the route is for an engine that `has_counting_routes`.
  std::string_view route;
  std::string_view field;
  const Tokenizer* tokenizer = nullptr;

  /// For a request that the tokenizer cannot take as it is: the chat request that it stands for,
  /// or else a prompt that is at least as long as its own.
  std::optional<std::string> (*as_chat)(const protocol::Request& request) = nullptr;
  std::string (*longest_prompt)(const protocol::Request& request) = nullptr;

  const MediaProbe* media_probe = nullptr;
};

}  // namespace oomless::engine
