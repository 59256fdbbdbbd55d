#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/verb.h"

namespace oomless::cli {

/// What the user says about the engine and its load, beside or in place of its command.
struct CommandOptions {
  std::optional<std::string> model;
  std::optional<engine::Kind> engine;
  engine::Assumptions assumed;
  std::optional<Tokens> context;
  std::optional<std::uint32_t> concurrency;

  /// They write into this object.
  [[nodiscard]] std::vector<Option> options();
};

/// The command after `--`, or the simplest that runs the bare model; with the assumptions.
[[nodiscard]] Result<engine::Command> choose_command(const CommandOptions& given,
                                                     const Invocation& invocation);

}  // namespace oomless::cli
