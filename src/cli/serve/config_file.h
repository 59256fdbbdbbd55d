#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "cli/verb.h"

namespace oomless::cli {

/// What a file says beside the values of options.
struct ConfigFile {
  std::vector<std::string> command;
  std::string empty_keys;  ///< The place of an empty list of keys or key files, if it has one.
};

/// Applies YAML whose keys are the names of `options`, except those that the command line
/// has `already` set.
[[nodiscard]] Result<ConfigFile> apply_config(const std::string& text,
                                              std::span<const Option> options,
                                              const std::set<std::string_view>& already);

}  // namespace oomless::cli
