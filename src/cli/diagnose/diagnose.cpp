#include <cstdio>
#include <memory>

#include <unistd.h>

#include "base/quantity.h"
#include "base/text.h"
#include "cli/diagnose/output.h"
#include "cli/machine_options.h"
#include "diagnose/fixes/find_command.h"
#include "diagnose/fixes/planned.h"
#include "diagnose/io/sources.h"
#include "diagnose/rules/rules.h"
#include "engine/engines.h"
#include "model/hub/library.h"

namespace oomless::cli {
namespace {

struct DiagnoseOptions {
  diagnose::Sources sources;
  MachineOptions machine;
  std::optional<engine::Kind> engine;
  std::string model;
  std::string release;

  bool json = false;
};

/// Checks the options against each other.
Result<diagnose::Sources> sources_of(const DiagnoseOptions& given, const Invocation& invocation) {
  diagnose::Sources sources = given.sources;
  if (!sources.pod.pod && (sources.pod.container || !sources.pod.kubectl.empty()))
    return fail("--namespace, --container, --kube-context and --kubeconfig need --pod NAME");
  if (!sources.prometheus.url && (sources.prometheus.query || sources.prometheus.since))
    return fail("--query and --since need --prometheus URL");
  if (sources.files.size() > diagnose::max_sources)
    return fail("there are more files than the limit of {}", diagnose::max_sources);
  if (sources.files.empty() && !sources.pod.pod && !sources.this_machine) {
    if (isatty(STDIN_FILENO) != 0)
      return fail("diagnose needs a file, - to paste a log, --pod NAME or --live");
    sources.files.emplace_back("-");
  }
  if (!invocation.command.empty()) {
    sources.command =
        TRY(engine::recognise(invocation.command, invocation.environment, given.engine));
    sources.command->assumed.release = given.release;
    TRY(engine::check_release(*sources.command));
  }
  sources.environment = invocation.environment;
  sources.flight_record_folder = state_folder(invocation.environment);
  return sources;
}

Result<> add_planned_fixes(const DiagnoseOptions& given, const Invocation& invocation,
                           const diagnose::Incident& incident, const diagnose::Verdict& verdict,
                           diagnose::Advice& advice) {
  std::optional<engine::Command> command = diagnose::find_command(incident, given.model);
  diagnose::Hardware hardware{.host = given.machine.host_memory};
  if (given.machine.names_gpus())
    hardware.gpus = TRY(describe_machine(given.machine, command.value_or(engine::Command()))).gpus;
  if (!command) {
    const auto is_computed = [](const diagnose::Fix& fix) {
      return fix.basis != diagnose::Fix::Basis::general;
    };
    if (verdict.is_memory() && verdict.stage != diagnose::RunStage::scheduling &&
        std::ranges::none_of(advice.fixes, is_computed))
      advice.notes.emplace_back(
          "With the engine's command after --, the memory model works out settings that fit.");
    return {};
  }
  if (!given.release.empty()) command->assumed.release = given.release;
  if (incident.command && incident.workloads.empty()) {
    if (const Result<engine::Machine> own = describe_machine({}, *command)) hardware.own = *own;
  }
  // A text that was pasted has no say in where models are looked for, nor in whether they are.
  engine::Command finder = incident.command.value_or(
      engine::Command{.kind = engine::Kind::generic, .environment = invocation.environment});
  if (!incident.command && !given.sources.pod.pod && given.model.empty())
    finder.environment["HF_HUB_OFFLINE"] = "1";
  hub::Library library(finder);
  diagnose::plan_fixes(incident, verdict, *command, hardware, library, advice);
  return {};
}

Result<Exit> run_diagnose(const DiagnoseOptions& given, const Invocation& invocation) {
  const diagnose::Sources sources = TRY(sources_of(given, invocation));
  const diagnose::Incident incident = TRY(diagnose::gather(sources));
  const std::vector<diagnose::Verdict> verdicts = diagnose::judge(incident);
  diagnose::Advice advice = diagnose::advise(incident, verdicts.front());
  TRY(add_planned_fixes(given, invocation, incident, verdicts.front(), advice));
  const DiagnosisView view{incident, verdicts, advice};
  std::fputs(
      (given.json ? to_json(view) : to_text(view, style_for(invocation.environment))).c_str(),
      stdout);
  return Exit::done;
}

}  // namespace

Verb diagnose_verb() {
  const auto given = std::make_shared<DiagnoseOptions>();
  const auto for_kubectl = [&words = given->sources.pod.kubectl](std::string_view flag) {
    return [&words, flag](const std::string& value) -> Result<> {
      words.push_back(fmt::format("{}={}", flag, value));
      return {};
    };
  };
  std::vector<Option> options{
      {"FILE", "TEXT", "Logs and reports of one incident, or - for standard input",
       onto(given->sources.files, as_text), true},
      {"--pod", "NAME", "Gather a pod's status, events, logs and spec through kubectl",
       into(given->sources.pod.pod, as_text)},
      {"-n,--namespace", "NAME", "With --pod, as for kubectl", for_kubectl("--namespace")},
      {"-c,--container", "NAME", "With --pod. Default: the one that was killed, or has the GPUs",
       into(given->sources.pod.container, as_text)},
      {"--kube-context", "NAME", "With --pod: kubectl's --context", for_kubectl("--context")},
      {"--kubeconfig", "FILE", "With --pod, as for kubectl", for_kubectl("--kubeconfig")},
      {"--live", "", "Look at this machine now", into(given->sources.this_machine, as_switch)},
      {"--prometheus", "URL", "Add the memory history, which tells a spike from growth",
       into(given->sources.prometheus.url, as_text)},
      {"--query", "PROMQL", "That history, in bytes. Default: the pod's working set",
       into(given->sources.prometheus.query, as_text)},
      {"--since", "TIME", "How far back to look. Default: 6h",
       into(given->sources.prometheus.since, parse_duration)},
      {"--engine", "NAME",
       "llama.cpp, ollama, vllm, sglang or transformers. Default: by the command",
       into(given->engine, engine::parse_kind)},
      {"--engine-version", "V", "The engine's release. Default: as the text says",
       into(given->release, as_text)},
      {"--model", "MODEL", "Compute fixes for this model, in place of the command's own",
       into(given->model, as_text)},
  };
  for (Option& option : given->machine.options()) options.push_back(std::move(option));
  options.push_back({"--json", "", "Print one JSON object", into(given->json, as_switch)});
  return {"diagnose", "Say which memory ran out, when and why, and what to change",
          "Examples:\n"
          "  oomless diagnose server.log\n"
          "  oomless diagnose server.log nvidia-smi.txt -- vllm serve Qwen/Qwen3-8B\n"
          "  sudo dmesg | oomless diagnose -\n"
          "  oomless diagnose --pod chat-6d5f7c9b8-x2x4z -n llm --prometheus http://localhost:9090",
          std::move(options),
          [given](const Invocation& invocation) { return run_diagnose(*given, invocation); }};
}

}  // namespace oomless::cli
