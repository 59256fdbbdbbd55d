#pragma once

// What a package installs beside the binary. Both are made from the verbs, as `--help` is.

#include <span>
#include <string>
#include <string_view>

#include "cli/verb.h"

namespace oomless::cli {

inline constexpr std::string_view purpose = "Keep LLM inference servers from running out of memory";
inline constexpr std::string_view grammar =
    "Put `oomless VERB --` in front of the engine command that you already run.";

/// In roff.
[[nodiscard]] std::string man_page(std::span<const Verb> verbs, std::string_view version);

/// For `bash`, `zsh` or `fish`.
[[nodiscard]] Result<std::string> completions(std::span<const Verb> verbs, std::string_view shell);

}  // namespace oomless::cli
