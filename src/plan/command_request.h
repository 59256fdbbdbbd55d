#pragma once

#include <optional>
#include <span>
#include <string>

#include "launch/launch.h"
#include "model/store.h"

namespace oomless::plan {

/// What the user says about the engine and its load, beside or in place of its command.
struct CommandRequest {
  std::optional<std::string> model;  ///< A bare one, with no command.
  const engine::Engine* engine = nullptr;
  engine::Assumptions assumed;
  std::optional<Tokens> context;
  std::optional<std::uint32_t> concurrency;
};

/// The command in `words`, or else the simplest that runs the bare model; set up for the load.
[[nodiscard]] Result<launch::Launch> choose_launch(const CommandRequest& request,
                                                   std::span<const std::string> words,
                                                   const model::FileSystem& files);

}  // namespace oomless::plan
