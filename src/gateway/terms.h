#pragma once

#include <optional>
#include <string>
#include <vector>

#include "admission/demand.h"
#include "gateway/options.h"

namespace oomless::gateway {

/// The limits in force: what the engine reported, as the command and the flags refine it.
struct Terms {
  admission::Capacity capacity;
  Tokens window;      ///< The most tokens in one sequence.
  Tokens own_window;  ///< What the engine would allow a prompt that the gateway cannot count.
  bool engine_holds_to_window = false;
  std::optional<Tokens> max_output;
  std::optional<Tokens> default_limit;  ///< What the engine uses where a request names none.
  std::optional<Tokens> image_tokens;   ///< Empty where an image may fill the window.
  admission::Growth growth = admission::Growth::none;

  bool operator==(const Terms&) const = default;
};

/// For llama-server. `can_continue` says that it goes on exactly from the start of an answer.
[[nodiscard]] Terms make_terms(const Limits& limits, const engine::llama_cpp::Behaviour& behaviour,
                               const engine::llama_cpp::Properties& properties,
                               bool can_continue = false);

/// For any other engine. Each figure that had to be assumed adds a sentence to `assumptions`.
[[nodiscard]] Terms make_terms(const Limits& limits, engine::Kind kind,
                               const engine::Reported& reported,
                               std::vector<std::string>& assumptions);

}  // namespace oomless::gateway
