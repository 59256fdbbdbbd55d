#pragma once

#include <string>
#include <vector>

#include "plan/file_plan.h"
#include "report/terminal.h"

namespace oomless::cli {

[[nodiscard]] std::string file_text(const std::vector<plan::PlannedLaunch>& all, bool explain,
                                    const report::Style& style);
[[nodiscard]] std::string file_json(const std::vector<plan::PlannedLaunch>& all, bool explain);

}  // namespace oomless::cli
