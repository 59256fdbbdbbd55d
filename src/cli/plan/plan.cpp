#include <cstdio>
#include <memory>

#include "cli/envelope_setup.h"
#include "cli/machine_options.h"
#include "cli/plan/catalogue.h"
#include "cli/plan/command.h"
#include "cli/plan/manifest.h"
#include "cli/plan/output.h"
#include "model/hub/library.h"

namespace oomless::cli {
namespace {

struct PlanOptions {
  CommandOptions command;
  MachineOptions machine;
  ManifestOptions manifest;
  std::optional<envelope::Envelope> envelope;
  bool any_gpu = false;
  bool overlap = false;
  bool list = false;
  bool json = false;
  bool explain = false;
  bool strict = false;
};

Result<Exit> run_choices(const PlanOptions& given, const engine::Command& command,
                         const report::Style& style) {
  if (!engine::reserves_gpus(command.kind)) return fail("--any-gpu is for vLLM and SGLang");
  if (given.machine.names_gpus())
    return fail("--any-gpu contradicts --gpu, --gpus and --gpu-memory");
  TRY(engine::check_release(command));
  hub::Library library(command);
  const std::vector<plan::Choice> choices = TRY(plan::choose_gpus(command, library));
  std::fputs((given.json ? choices_json(choices) : choices_text(choices, command, style)).c_str(),
             stdout);
  return choices.empty() ? Exit::no : Exit::done;
}

Result<Exit> run_plan(const PlanOptions& given, const Invocation& invocation) {
  const report::Style style = style_for(invocation.environment);
  if (given.envelope && (given.manifest.is_given() || given.any_gpu || given.overlap || given.list))
    return fail(
        "--envelope is for one command on one machine, not for -f, --any-gpu, --overlap or --list");
  if (given.list) {
    std::fputs((given.json ? list_json() : list_text(style)).c_str(), stdout);
    return Exit::done;
  }
  if (given.manifest.is_given()) {
    if (given.any_gpu) return fail("--any-gpu is for a model or a command, not a manifest");
    const ManifestRequest request{given.command, given.machine, style,       given.overlap,
                                  given.json,    given.explain, given.strict};
    return plan_manifest(given.manifest, request, invocation);
  }
  engine::Command command = TRY(choose_command(given.command, invocation));
  if (given.any_gpu) return run_choices(given, command, style);
  engine::Machine machine = TRY(describe_machine(given.machine, command));
  machine.overlaps = given.overlap;
  if (machine.gpus.empty() && !given.machine.names_gpus() && command.assumed.load &&
      engine::reserves_gpus(command.kind)) {
    return run_choices(given, command, style);
  }
  if (given.command.model) command = engine::spread_over(std::move(command), machine.gpus.size());
  hub::Library library(command);
  const plan::Plan plan =
      TRY(plan::make_plan(command, machine, library, [&](engine::Footprint& footprint) {
        if (given.envelope)
          apply_envelope(*given.envelope, describe_setup(command, machine, footprint, library),
                         footprint);
      }));
  const PlanView view{plan, machine, plan::make_grid(command, plan, machine, library),
                      given.explain};
  std::fputs((given.json ? to_json(view) : to_text(view, style)).c_str(), stdout);
  const plan::Verdict worst = given.strict ? plan::Verdict::fits : plan::Verdict::tight;
  return plan.verdict <= worst ? Exit::done : Exit::no;
}

}  // namespace

Verb plan_verb() {
  const auto given = std::make_shared<PlanOptions>();
  std::vector<Option> options = given->command.options();
  for (Option& option : given->machine.options()) options.push_back(std::move(option));
  for (Option& option : given->manifest.options()) options.push_back(std::move(option));
  options.insert(
      options.end(),
      {
          {"--any-gpu", "", "Say which GPUs and settings carry the command, in place of a plan",
           into(given->any_gpu, as_switch)},
          {"--overlap", "", "Plan a second replica on the same devices, as in a rollout",
           into(given->overlap, as_switch)},
          {"--envelope", "FILE",
           "Use what `measure` found, in place of estimates: envelope.json, or its folder",
           into(given->envelope, read_envelope)},
          {"--list", "", "Show the built-in models and GPUs", into(given->list, as_switch)},
          {"--explain", "", "Show the arithmetic behind each figure",
           into(given->explain, as_switch)},
          {"--strict", "", "Exit with 1 for `tight` too", into(given->strict, as_switch)},
          {"--json", "", "Print one JSON object", into(given->json, as_switch)},
      });
  return {"plan", "Say what fits in GPU memory and host RAM, and what to change if it does not",
          "Examples:\n"
          "  oomless plan -- llama-server -m model.gguf -c 32768 -np 4\n"
          "  oomless plan --gpu H100 --gpus 2 -- vllm serve Qwen/Qwen3-32B -tp 2\n"
          "  oomless plan llama-3.1-8b --gpu \"rtx 4090\"\n"
          "  oomless plan llama-3.3-70b --context 32K --concurrency 8 --any-gpu\n"
          "  helm template chat ./chart | oomless plan -f - --gpu L4\n"
          "  oomless plan -- OLLAMA_NUM_PARALLEL=4 ollama run llama3.1",
          std::move(options),
          [given](const Invocation& invocation) { return run_plan(*given, invocation); }};
}

}  // namespace oomless::cli
