#include "cli/preflight.h"

#include <cstdio>

#include "cli/plan/output.h"
#include "gateway/log.h"
#include "measure/envelope/setup.h"
#include "model/hub/library.h"
#include "plan/local/load_check.h"
#include "plan/preflight.h"

namespace oomless::cli {

// TRANSITIONAL: this is the wiring that belongs on the gateway's side.
Result<std::optional<engine::Command>> preflight(engine::Command command,
                                                 const MachineOptions& machine_options, bool force,
                                                 gateway::Options& options) {
  const engine::Machine machine = TRY(describe_machine(machine_options, command));
  hub::Library library(command.hub_environment());
  if (options.approved)
    options.staleness = envelope::staleness(options.measured_on, command, machine, library);
  const auto log = [](Severity severity, const std::string& message) {
    (severity == Severity::note ? gateway::log_info : gateway::log_warning)(message);
  };
  const plan::PreflightOptions given{options.limits.queue_bytes,
                                     options.limits.kv_tokens || options.approved, force, log};
  const plan::Preflight result = TRY(plan::preflight(command, machine, given, library));
  if (result.refusal) {
    std::fputs(to_text({*result.refusal, machine}, {}).c_str(), stderr);
    complain("the engine was not started; --force starts it all the same");
    return std::nullopt;
  }
  options.told.window = result.capacity.window;
  options.told.pool = result.capacity.pool;
  options.told.slots = result.capacity.slots;
  if (!options.limits.scratch) options.limits.scratch = result.scratch;
  options.context_fits =
      plan::make_load_check(result.command, machine, result.capacity.slots.value_or(1));
  return result.command;
}

}  // namespace oomless::cli
