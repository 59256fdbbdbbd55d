#include "plan/checks/rollout.h"

#include <fmt/core.h>

namespace oomless::plan {
namespace {

using launch::GpuClaim;
using launch::RolloutEdit;

RolloutEdit check_sharing(const launch::Schedule& schedule, GpuClaim::Kind kind,
                          std::optional<bool> holds_two, std::vector<Finding>& findings) {
  const std::string_view outcome = !holds_two   ? ""
                                   : *holds_two ? " There is room for both."
                                                : " There is no room for both.";
  findings.push_back(
      {"rollout_shares_gpu", holds_two == false ? Severity::error : Severity::warning,
       fmt::format("A rollout starts the new pod while the old one runs, and can put both on one "
                   "GPU: {}.{}",
                   kind == GpuClaim::Kind::shared
                       ? "a shared GPU's memory is not divided"
                       : "the container requests none, so the scheduler keeps none for it",
                   outcome)});
  // Only Recreate waits until the old pod is gone, but it stops every replica at once.
  const bool is_alone = !schedule.is_on_every_node && schedule.replicas == 1;
  return is_alone ? RolloutEdit::recreate : RolloutEdit::no_surge;
}

}  // namespace

RolloutEdit check_rollout(const launch::Launch& launch, std::optional<std::uint64_t> available_gpus,
                          std::optional<bool> holds_two, std::vector<Finding>& findings) {
  const launch::Schedule& schedule = *launch.schedule;
  const GpuClaim::Kind kind = launch.container->gpus.kind;
  if (kind == GpuClaim::Kind::none || schedule.replicas == 0 || !schedule.rollout ||
      schedule.rollout->surge == 0)
    return RolloutEdit::none;
  if (kind != GpuClaim::Kind::exclusive) return check_sharing(schedule, kind, holds_two, findings);

  // If an old pod may end first, the new one gets its GPUs.
  const Count<struct GpuUnit> each{schedule.gpus};
  const std::uint64_t needed = (each * (schedule.replicas + 1)).value;
  if (schedule.rollout->unavailable > 0 || available_gpus >= needed) return RolloutEdit::none;
  const bool is_daemon = schedule.is_on_every_node;
  findings.push_back(
      {"rollout_needs_spare_gpu", available_gpus ? Severity::error : Severity::warning,
       fmt::format(
           "A rollout ends no old pod until a new one is ready, so it needs {} GPUs{} where "
           "the workload runs on {}. {}",
           needed, is_daemon ? " on a node" : "", needed - each.value,
           available_gpus ? fmt::format("With {}, the new pod stays Pending.", *available_gpus)
                          : fmt::format("With fewer, the new pod stays Pending: see {}.",
                                        is_daemon ? "--gpus" : "--cluster-gpus"))});
  return RolloutEdit::no_surge;
}

}  // namespace oomless::plan
