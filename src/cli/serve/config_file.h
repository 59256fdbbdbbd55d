#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "cli/verb.h"

namespace oomless::cli {

/// Applies YAML whose keys are the names of `options`, except those that the command line
/// has `already` set. Returns the words under `command`.
[[nodiscard]] Result<std::vector<std::string>> apply_config(
    const std::string& text, std::span<const Option> options,
    const std::set<std::string_view>& already);

}  // namespace oomless::cli
