#include "cli/preflight.h"

#include <algorithm>
#include <cstdio>

#include "base/quantity.h"
#include "base/text.h"
#include "cli/plan_output.h"
#include "engine/llama_cpp/settings.h"
#include "hub/library.h"
#include "plan/saved_state.h"
#include "serve/log.h"

namespace oomless::cli {
namespace {

namespace llama = engine::llama_cpp;
using plan::Verdict;

/// The gateway's own resident size, with no body held.
constexpr Bytes gateway_size = mebibytes(16);

/// The machine, less what the engine's saved state should leave to the gateway and to others.
engine::Machine room_for_engine(engine::Machine machine, const serve::Limits& limits) {
  if (machine.host_limiter.empty())
    machine.host = std::min(machine.host, machine.available.value_or(machine.host));
  machine.host -= gateway_size + std::min(limits.queue_bytes, machine.host / 20);
  return machine;
}

void log_plan(const plan::Plan& plan) {
  (plan.verdict == Verdict::fits ? serve::log_info : serve::log_warning)("plan: " + plan.summary);
  for (const Finding& finding : plan.footprint.findings) {
    if (finding.severity == Severity::warning && finding.code != "not_modelled")
      serve::log_warning(finding.message);
  }
}

}  // namespace

Result<std::optional<engine::Command>> preflight(engine::Command command,
                                                 const MachineOptions& machine_options,
                                                 const serve::Limits& limits, bool force) {
  const llama::Arguments arguments = TRY(llama::Arguments::read(command));
  const std::optional<engine::Location> location =
      TRY(llama::read_settings(arguments)).main.location;
  if (!location && !arguments.text("--docker-repo")) {
    return fail("the command names no model, and llama-server's router mode cannot be wrapped");
  }
  const engine::Machine machine = TRY(describe_machine(machine_options, command));
  hub::Library library(command);
  for (const auto& words :
       plan::bound_saved_state(command, room_for_engine(machine, limits), library)) {
    command = llama::with(std::move(command), words);
    serve::log_info(fmt::format("adding {}: the default would outgrow the {} of host RAM",
                                join(words, " "), format_size(machine.host)));
  }

  const Result<plan::Plan> plan = plan::make_plan(command, machine, library);
  if (!plan) {
    // The engine may still reach what the plan could not.
    if (!force && location && location->kind == engine::Location::Kind::path)
      return tl::make_unexpected(plan.error());
    serve::log_warning("starting without a plan: " + plan.error().message);
    return command;
  }
  if (plan->verdict != Verdict::does_not_fit || force) {
    log_plan(*plan);
    return command;
  }
  std::fputs(to_text({*plan, machine}, {}).c_str(), stderr);
  complain("the engine was not started; --force starts it all the same");
  return std::nullopt;
}

}  // namespace oomless::cli
