#pragma once

// What `Engine::bounded` is given and returns.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/command.h"
#include "engine/protocol/body_cost.h"

namespace oomless::engine {

/// The planner's answers about the machine that the engine is about to start on.
struct FitCheck {
  std::function<Result<Footprint>(const Command&)> estimate;
  std::function<bool(const Command&)> fits;
  std::function<bool(const Command&)> fits_host;  ///< By host RAM alone.
  Bytes host_memory;                              ///< All of it, for messages.
};

/// What a command and its plan say that a server holds, where its API does not.
struct PlannedCapacity {
  std::optional<Tokens> window;
  std::optional<Tokens> pool;
  std::optional<std::uint32_t> slots;
  bool is_modelled = false;                  ///< There is a plan, and its verdict is known.
  std::optional<EmbeddingShape> embeddings;  ///< Where that plan is of a server that embeds.
};

struct BoundedCommand {
  Command command;
  std::vector<std::string> changes;  ///< A log line for each flag that was added, with the reason.
  PlannedCapacity capacity;

  /// The model is a local file, so a plan that cannot read it means that the engine cannot either.
  bool has_local_model = false;
};

}  // namespace oomless::engine
