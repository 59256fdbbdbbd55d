#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/units.h"
#include "engine/llama_cpp/arguments.h"

namespace oomless::engine::llama_cpp {

/// What a command says about how requests share the engine, and its API does not. The defaults are
/// the safe assumptions for an engine whose command is not known.
struct Behaviour {
  bool shared_pool = true;
  std::optional<Tokens> pool;
  std::optional<Tokens> default_limit;
  bool continuous_batching = false;
  bool has_hidden_state = false;  ///< Its flags give every request a grammar, a seed or the like.
};

[[nodiscard]] Result<Behaviour> read_behaviour(const Arguments& arguments);

/// What `GET /props` reports.
struct Properties {
  Tokens window;
  std::uint32_t slots = 0;
  bool has_metrics = false;
  bool may_reason = false;
};

/// Empty unless `body` is the reply of a llama-server that has one model.
[[nodiscard]] std::optional<Properties> read_properties(std::string_view body);

/// Conversations whose last message is the start of an answer, for `/apply-template`: one with
/// content, and one with reasoning.
[[nodiscard]] std::array<std::string_view, 2> continuation_probes();

/// Whether the replies to those show that the engine goes on from exactly such a start.
[[nodiscard]] bool continues_exactly(const Properties& properties, std::string_view with_content,
                                     std::string_view with_reasoning);

}  // namespace oomless::engine::llama_cpp
