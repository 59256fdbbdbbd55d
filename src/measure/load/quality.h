#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "measure/load/request.h"

namespace oomless::measure {

inline constexpr std::size_t max_questions = 10'000;

/// One of the user's prompts, with its checks.
struct Question {
  Request request;
  std::vector<std::function<bool(std::string_view answer)>> checks;
};

/// JSON lines, or a JSON list. Errors name the line, and quote nothing of it.
[[nodiscard]] Result<std::vector<Question>> read_questions(std::string_view text);

}  // namespace oomless::measure
