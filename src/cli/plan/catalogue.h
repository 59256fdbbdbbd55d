#pragma once

// What `plan` prints where it is not given one machine to plan for.

#include <string>
#include <vector>

#include "plan/choices.h"
#include "report/terminal.h"

namespace oomless::cli {

/// The built-in models and GPUs.
[[nodiscard]] std::string list_text(const report::Style& style);
[[nodiscard]] std::string list_json();

/// `command` is the one that the choices were made for.
[[nodiscard]] std::string choices_text(const std::vector<plan::Choice>& choices,
                                       const engine::Command& command, const report::Style& style);
[[nodiscard]] std::string choices_json(const std::vector<plan::Choice>& choices);

}  // namespace oomless::cli
