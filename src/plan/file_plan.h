#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/source.h"
#include "plan/launch_plan.h"
#include "plan/machine_spec.h"

namespace oomless::plan {

/// Each takes a search for settings, and perhaps a visit to the Hub.
inline constexpr std::size_t max_launches = 200;

struct FileRequest {
  launch::Input input;
  std::optional<std::string> workload;  ///< Only this one: `NAME`, `KIND/NAME` or `NAMESPACE/NAME`.
  engine::Assumptions assumed;
  MachineSpec machine;
  std::optional<std::uint32_t> cluster_gpus;
  std::optional<Margin> margin;
  bool overlaps = false;
};

struct PlannedLaunch {
  launch::Launch launch;
  LaunchPlan planned;
  launch::Patch patch;     ///< One for all the launches of its origin.
  bool has_edits = false;  ///< Some of that patch is for this launch.
};

/// Plans each launch in a file. The list is never empty, and the launches of one origin are next to
/// each other.
[[nodiscard]] Result<std::vector<PlannedLaunch>> plan_file(const FileRequest& request,
                                                           const MachineReader& read_machine,
                                                           model::Library& library);

/// The launch that decides the file's verdict.
[[nodiscard]] const PlannedLaunch& worst_of(const std::vector<PlannedLaunch>& all);

/// Fails if more than one origin has a patch, as each is applied apart.
[[nodiscard]] Result<std::string> only_patch(const std::vector<PlannedLaunch>& all);

}  // namespace oomless::plan
