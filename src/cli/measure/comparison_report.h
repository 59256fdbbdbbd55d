#pragma once

#include <string>

#include "measure/compare/compare.h"
#include "report/document.h"

namespace oomless::cli {

/// `before` and `after` are what the two runs are called.
[[nodiscard]] report::Document comparison_report(const compare::Comparison& comparison,
                                                 const std::string& before,
                                                 const std::string& after);
[[nodiscard]] std::string comparison_json(const compare::Comparison& comparison);

}  // namespace oomless::cli
