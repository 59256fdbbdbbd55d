#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "launch/variables.h"

namespace oomless::launch::shell {

inline constexpr std::size_t max_commands = 1000;

/// The bytes of a script that spell a word.
struct WordSpan {
  std::size_t begin = 0;
  std::size_t end = 0;
  bool is_alone = true;  ///< False where they expand to other words too, as `$FLAGS` may.
};

/// A program with its arguments, and the variables that it is started with.
struct SimpleCommand {
  std::vector<std::string> words;
  Variables variables;
  std::vector<WordSpan> spans;  ///< One for each word. Empty where no one script has them.
};

/// The commands of a shell script, in order. Nothing is run: what only running could tell, such as
/// a command's output or a variable that is set in a branch, is left unknown as `Variables` spells
/// it. `parameters` are `$0`, `$1` and so on.
[[nodiscard]] Result<std::vector<SimpleCommand>> read_script(
    std::string_view script, Variables variables, std::span<const std::string> parameters);

}  // namespace oomless::launch::shell
