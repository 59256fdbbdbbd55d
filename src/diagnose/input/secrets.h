#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace oomless::diagnose {

/// The spans of a line that quote a prompt or an answer. An error inside one is not evidence.
[[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> prompts_in(std::string_view line);

/// `line` with keys, tokens, passwords and prompts as `***`. `place` is an offset into it, and is
/// moved to stay at the same words.
[[nodiscard]] std::string redact(std::string line, std::size_t& place);

}  // namespace oomless::diagnose
