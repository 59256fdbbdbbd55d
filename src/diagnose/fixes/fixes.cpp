#include "diagnose/fixes/fixes.h"

#include <array>

#include "diagnose/rules/identify.h"

namespace oomless::diagnose {
namespace {

constexpr std::string_view kernel_check =
    "sudo dmesg -T | oomless diagnose -    # on the node: did the kernel kill it, and under which "
    "limit?";
constexpr std::string_view pod_check =
    "oomless diagnose --pod NAME    # its status, events and the log of its previous run";
constexpr std::string_view docker_check =
    "docker inspect NAME | oomless diagnose -    # was it OOMKilled, and what is its limit?";
constexpr std::string_view gpu_check = "nvidia-smi    # who else holds the GPU?";
constexpr std::string_view log_check =
    "oomless diagnose WHOLE.log    # with the engine's first error, and the lines before it";

}  // namespace

std::string_view name_of(Fix::Basis basis) {
  constexpr std::array<std::string_view, 3> names{"model", "log", "general"};
  return names.at(static_cast<std::size_t>(basis));
}

Advice advise(const Incident& incident, const Verdict& verdict) {
  Advice advice{.notes = incident.notes};
  if (incident.history) advice.notes.push_back(incident.history->words());
  const auto check = [&](std::string_view command) { advice.next_checks.emplace_back(command); };
  const bool is_sure = verdict.confidence == Confidence::high;
  if (verdict.resource == Resource::unknown) {
    for (const std::string_view command : {log_check, kernel_check, pod_check, docker_check})
      check(command);
  } else if (verdict.resource == Resource::none) {
    if (verdict.fact == nullptr) return advice;
    if (verdict.fact->kind == FactKind::sigkill) check(kernel_check);
    if (verdict.fact->kind == FactKind::sigkill || verdict.fact->kind == FactKind::probe_kill) {
      check("oomless plan -f MANIFEST    # do its probes outlast the model's loading?");
      advice.will_not_help.emplace_back(
          "More memory, unless the kernel's log shows a kill after all.");
    }
  } else {
    const engine::Diagnostics& program = identify_program(incident);
    advise_on_engine(incident, verdict, program, advice);
    advise_on_deployment(incident, verdict, program, advice);
  }
  if (verdict.resource == Resource::gpu_memory && verdict.stage != RunStage::scheduling) {
    advice.will_not_help.emplace_back(
        "A higher container limit, or more host RAM: neither adds GPU memory.");
    if (!is_sure || verdict.cause == Cause::other_process) check(gpu_check);
    if (verdict.stage == RunStage::unknown) check(log_check);
  }
  if (verdict.resource == Resource::host_ram && verdict.stage != RunStage::scheduling) {
    const bool was_killed = is_external_kill(verdict.fact->kind);
    if (was_killed)
      advice.will_not_help.emplace_back(
          "A larger GPU, or a lower share of it: the memory that ran out is the host's.");
    if (was_killed && !is_sure) check(kernel_check);
    if (!was_killed)
      check("ulimit -v; free -h    # is it a limit of the process, or is the machine full?");
    if (was_killed && !incident.history && !is_start_up(verdict.stage))
      check("oomless diagnose --pod NAME --prometheus URL    # was it a spike, or steady growth?");
  }
  if (verdict.resource == Resource::shared_memory) check("df -h /dev/shm    # in the container");
  return advice;
}

}  // namespace oomless::diagnose
