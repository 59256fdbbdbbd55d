#pragma once

#include <string>
#include <vector>

#include "plan/manifest.h"
#include "report/terminal.h"

namespace oomless::cli {

struct PlannedServer {
  plan::Server server;
  plan::ServerPlan planned;

  [[nodiscard]] bool has_error() const;
};

// `all` is never empty, and the servers of one workload are next to each other.
[[nodiscard]] std::string manifest_text(const std::vector<PlannedServer>& all, bool explain,
                                        const report::Style& style);
[[nodiscard]] std::string manifest_json(const std::vector<PlannedServer>& all, bool explain);

/// Fails if more than one workload has a patch, as kubectl takes only one.
[[nodiscard]] Result<std::string> manifest_patch(const std::vector<PlannedServer>& all);

}  // namespace oomless::cli
