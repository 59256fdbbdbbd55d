#pragma once

#include <string>
#include <vector>

#include "plan/grid.h"
#include "report/terminal.h"

namespace oomless::cli {

/// A plan with what it was made for.
struct PlanView {
  const plan::Plan& plan;
  const engine::Machine& machine;
  std::vector<plan::Cell> grid;
  bool explain = false;
};

[[nodiscard]] std::string to_text(const PlanView& view, const report::Style& style);
[[nodiscard]] std::string to_json(const PlanView& view);

}  // namespace oomless::cli
