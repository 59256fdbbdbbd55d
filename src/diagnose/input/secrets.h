#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace oomless::diagnose {

/// Where a line quotes what a user sent or was answered, which is no evidence of anything.
[[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> prompts_in(std::string_view line);

/// `line` with keys, tokens, passwords and prompts as `***`. `place` is an offset into it, and is
/// moved to stay at the same words.
[[nodiscard]] std::string redact(std::string line, std::size_t& place);

}  // namespace oomless::diagnose
