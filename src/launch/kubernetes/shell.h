#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "launch/kubernetes/variables.h"

namespace oomless::kube {

inline constexpr std::size_t max_commands = 1000;

/// A program with its arguments, and the variables that it is started with.
struct Launch {
  std::vector<std::string> words;
  Variables variables;
};

/// The commands of a shell script, in order. Nothing is run: what only running could tell, such as
/// a command's output or a variable that is set in a branch, is left unknown as `Variables` spells
/// it. `parameters` are `$0`, `$1` and so on.
[[nodiscard]] Result<std::vector<Launch>> read_script(std::string_view script, Variables variables,
                                                      std::span<const std::string> parameters);

}  // namespace oomless::kube
