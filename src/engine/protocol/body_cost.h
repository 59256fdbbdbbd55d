#pragma once

// The host RAM that an engine takes to parse, template and tokenize the body of a request.

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/units.h"

namespace oomless::engine {

/// What an engine returns for each input to embed or rerank.
struct EmbeddingShape {
  std::uint64_t width = 0;
  std::uint64_t vectors = 1;  ///< The most. Without pooling there is one for each token.
};

/// What the cost of a body, and the memory for all of them, depend on.
struct ServerShape {
  Tokens window;
  Tokens pool;
  std::uint64_t slots = 0;
  bool takes_media = false;
  std::optional<EmbeddingShape> embeddings;  ///< Empty where it embeds nothing.
};

struct Body {
  std::string_view text;  ///< It need not be JSON, nor valid.
  std::string_view path;
  bool is_form = false;  ///< Multipart.

  /// Whether it holds inputs to embed or rerank.
  [[nodiscard]] bool is_batch() const;
};

struct BodyCost {
  Bytes memory;
  std::string_view cause;  ///< What takes the most, as a sentence names it.
  Tokens prompt;           ///< A low estimate of its longest prompt, from the text's size.

  /// The part that the request's slot keeps until its next request, and what that is for.
  Bytes kept;
  std::string_view kept_cause;
};

/// One engine's measured costs.
struct BodyModel {
  BodyCost (*cost)(const Body& body, const ServerShape& server) = nullptr;

  /// The memory for all bodies together, in which those that fill the pool can run side by side.
  Bytes (*allowance)(const ServerShape& server) = nullptr;

  /// For each token of an answer that is sent back to the engine, to be continued.
  Bytes resent_token;
};

/// The part of every allowance that large bodies leave to small ones.
inline constexpr Bytes small_body_reserve = mebibytes(4);

/// For an engine that has no `BodyModel`. It reads none of the text, of which `media_bytes` are
/// known to be images, sounds or files.
[[nodiscard]] BodyCost assumed_body_cost(const Body& body, std::size_t media_bytes);
[[nodiscard]] Bytes assumed_body_allowance(Tokens pool);

}  // namespace oomless::engine
