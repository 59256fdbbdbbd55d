#include "cli/preflight.h"

#include <algorithm>
#include <cstdio>

#include "base/quantity.h"
#include "base/text.h"
#include "cli/envelope_setup.h"
#include "cli/plan/output.h"
#include "engine/llama_cpp/settings.h"
#include "engine/torch/flags.h"
#include "gateway/log.h"
#include "model/hub/library.h"
#include "plan/saved_state.h"

namespace oomless::cli {
namespace {

namespace llama = engine::llama_cpp;
using plan::Verdict;

/// The gateway's own resident size, with no body held.
constexpr Bytes gateway_size = mebibytes(16);

/// The machine, less what the engine's saved state should leave to the gateway and to others.
engine::Machine room_for_engine(engine::Machine machine, const gateway::Limits& limits) {
  if (machine.host_limiter.empty())
    machine.host = std::min(machine.host, machine.available.value_or(machine.host));
  machine.host -= gateway_size + std::min(limits.queue_bytes, machine.host / 20);
  return machine;
}

void log_plan(const plan::Plan& plan) {
  (plan.verdict == Verdict::fits ? gateway::log_info
                                 : gateway::log_warning)("plan: " + plan.summary);
  for (const Finding& finding : plan.footprint.findings) {
    if (finding.severity == Severity::warning && finding.code != "not_modelled")
      gateway::log_warning(finding.message);
  }
}

/// Returns whether the model is a local file, which the plan must then be able to read.
Result<bool> bound_llama(engine::Command& command, const engine::Machine& machine,
                         const gateway::Limits& limits, engine::Library& library) {
  const llama::Arguments arguments = TRY(llama::Arguments::read(command));
  const std::optional<engine::Location> location =
      TRY(llama::read_settings(arguments)).main.location;
  if (!location && !arguments.text("--docker-repo")) {
    return fail("the command names no model, and llama-server's router mode cannot be wrapped");
  }
  for (const auto& words :
       plan::bound_saved_state(command, room_for_engine(machine, limits), library)) {
    command = llama::with(std::move(command), words);
    gateway::log_info(fmt::format("adding {}: the default would outgrow the {} of host RAM",
                                  join(words, " "), format_size(machine.host)));
  }
  return location && location->kind == engine::Location::Kind::path;
}

bool fits(const engine::Command& command, const engine::Machine& machine,
          engine::Library& library) {
  const Result<engine::Footprint> footprint = engine::estimate(command, machine, library);
  return footprint && plan::judge(*footprint, machine) == Verdict::fits;
}

/// Transformers reserves nothing, so its pool is the most tokens whose bytes fit. They are planned
/// as one request, which takes more than the same tokens in several.
void budget_transformers(engine::Command& command, const engine::Machine& machine,
                         engine::Library& library, engine::Reported& told) {
  const Result<engine::Footprint> whole = engine::estimate(command, machine, library);
  if (!whole || !whole->unmodelled.empty()) return;
  constexpr Tokens step{256};
  Tokens least = step;
  for (Tokens most{1U << 22U}; most - least > step;) {
    const Tokens middle = least + (most - least) / (2 * step.value) * step.value;
    (fits(engine::set_up_for(command, {middle}), machine, library) ? least : most) = middle;
  }
  told.pool = least;
  told.window = std::min(least, whole->capacity.max_context);
  command = engine::set_up_for(std::move(command), {*told.window});
  if (*told.window == whole->capacity.max_context) return;
  engine::torch::set_flag(command, "", "max-model-len", std::to_string(told.window->value));
  gateway::log_info(
      fmt::format("adding --max-model-len {}: a longer request would not fit", told.window->value));
}

/// Ollama loads whichever model it is asked for, with whichever context.
void follow_ollama(const engine::Command& command, const engine::Machine& machine,
                   gateway::Options& options) {
  const auto number = [&](std::string_view name) {
    return parse_number<std::uint32_t>(trim(command.variable(name).value_or(""))).value_or(0);
  };
  options.told.slots = std::max(number("OLLAMA_NUM_PARALLEL"), 1U);
  if (const std::uint32_t context = number("OLLAMA_CONTEXT_LENGTH"))
    options.told.window = Tokens{context};
  using Answers = std::map<std::pair<std::string, Tokens>, bool>;
  options.context_fits = [command, machine, users = *options.told.slots, answers = Answers()](
                             const std::string& model, Tokens context) mutable {
    constexpr std::size_t max_answers = 256;
    if (const auto known = answers.find({model, context}); known != answers.end())
      return known->second;
    engine::Command asked = command;
    asked.assumed.model = model;
    asked.assumed.load = {context, users};
    // A client's model name must not send the gateway anywhere.
    asked.environment["HF_HUB_OFFLINE"] = "1";
    hub::Library library(asked);
    if (!library.stored_model(model)) return false;
    if (answers.size() == max_answers) answers.clear();
    return answers[{model, context}] = fits(asked, machine, library);
  };
}

/// What the plan leaves of host RAM is for logprobs, images and embeddings.
void take_from_plan(const plan::Plan& plan, const engine::Machine& machine, engine::Kind kind,
                    gateway::Options& options) {
  if (plan.verdict == Verdict::unknown) return;
  const engine::Footprint& footprint = plan.footprint;
  const Bytes spare = machine.host - footprint.total(footprint.host()).high;
  options.limits.scratch =
      options.limits.scratch.value_or(std::clamp(spare, mebibytes(256), gibibytes(1)));
  if (kind == engine::Kind::vllm)
    options.told.slots = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(footprint.capacity.max_sequences, 1U << 20U));
}

}  // namespace

Result<std::optional<engine::Command>> preflight(engine::Command command,
                                                 const MachineOptions& machine_options, bool force,
                                                 gateway::Options& options) {
  using engine::Kind;
  const engine::Machine machine = TRY(describe_machine(machine_options, command));
  hub::Library library(command);
  if (options.approved) {
    std::optional<engine::Footprint> footprint;
    // Ollama's plan is for a model that may not be the one that was measured.
    if (const auto planned = engine::estimate(command, machine, library);
        planned && command.kind != Kind::ollama)
      footprint = *planned;
    options.staleness =
        staleness(options.measured_on, describe_setup(command, machine, footprint, library));
  }
  const bool is_local = command.kind == Kind::llama_cpp &&
                        TRY(bound_llama(command, machine, options.limits, library));
  if (command.kind == Kind::transformers)
    budget_transformers(command, room_for_engine(machine, options.limits), library, options.told);
  if (command.kind == Kind::transformers && !options.told.pool && !options.limits.kv_tokens &&
      !options.approved) {
    return fail(
        "this command cannot be planned, as `oomless plan` will show: name its model, or give "
        "--kv-tokens N");
  }
  if (command.kind == Kind::ollama) follow_ollama(command, machine, options);

  const Result<plan::Plan> plan = plan::make_plan(command, machine, library);
  if (!plan) {
    // The engine may still reach what the plan could not.
    if (!force && is_local) return tl::make_unexpected(plan.error());
    gateway::log_warning("starting without a plan: " + plan.error().message);
    return command;
  }
  // Ollama's plan is for the largest model in its store, which nobody may ask for.
  if (plan->verdict != Verdict::does_not_fit || force || command.kind == Kind::ollama) {
    log_plan(*plan);
    take_from_plan(*plan, machine, command.kind, options);
    return command;
  }
  std::fputs(to_text({*plan, machine}, {}).c_str(), stderr);
  complain("the engine was not started; --force starts it all the same");
  return std::nullopt;
}

}  // namespace oomless::cli
