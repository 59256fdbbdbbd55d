#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>

#include <unistd.h>

#include "base/text.h"
#include "cli/machine.h"
#include "cli/plan_output.h"
#include "engine/llama_cpp/arguments.h"
#include "hub/library.h"

namespace oomless::cli {
namespace {

using engine::Kind;

struct PlanOptions {
  MachineOptions machine;
  std::optional<std::string> model;
  std::optional<std::string> stand_in;
  std::optional<Kind> engine;
  std::optional<std::string> version;
  bool json = false;
  bool explain = false;
  bool strict = false;
};

/// The simplest command that runs `model`.
Result<std::vector<std::string>> command_for(const std::string& model, std::optional<Kind> kind) {
  using Words = std::vector<std::string>;
  if (engine::kind_of_program(model)) return fail("the engine's command goes after --");
  if (contains(model, "://")) return Words{"llama-server", "-mu", model};
  std::error_code error;
  const bool is_path = std::filesystem::exists(model, error) || lower(model).ends_with(".gguf") ||
                       model.starts_with('/') || model.starts_with('.');
  if (is_path && kind == Kind::ollama) return fail("Ollama runs a model of its store, not a file");
  if (is_path) return Words{"llama-server", "-m", model};
  const bool is_repository = std::ranges::count(model, '/') == 1;
  if (kind.value_or(is_repository ? Kind::llama_cpp : Kind::ollama) == Kind::ollama) {
    return Words{"ollama", "run", model};
  }
  return Words{"llama-server", is_repository ? "-hf" : "-m", model};
}

Result<engine::Command> choose_command(const PlanOptions& given, const Invocation& invocation) {
  if (given.model.has_value() == !invocation.command.empty()) {
    return fail("plan needs either a model, or an engine command after --");
  }
  const std::vector<std::string> words =
      given.model ? TRY(command_for(*given.model, given.engine)) : invocation.command;
  engine::Command command = TRY(engine::recognise(words, invocation.environment, given.engine));
  if (!given.stand_in) return command;
  command.model = *given.stand_in;
  if (command.kind == Kind::ollama && std::ranges::count(command.arguments, "run") == 0)
    return command;
  return fail("--model is for `ollama serve`, which names no model of its own");
}

report::Style style_for(const engine::Environment& environment) {
  const auto variable = [&](std::string_view name) {
    const auto found = environment.find(name);
    return found == environment.end() ? std::string() : found->second;
  };
  const bool is_terminal = isatty(STDOUT_FILENO) != 0 && variable("TERM") != "dumb";
  std::string locale = variable("LC_ALL");
  if (locale.empty()) locale = variable("LC_CTYPE") + variable("LANG");
  return {is_terminal && variable("NO_COLOR").empty(),
          is_terminal && contains(lower(locale), "utf")};
}

Result<Exit> run_plan(const PlanOptions& given, const Invocation& invocation) {
  const engine::Command command = TRY(choose_command(given, invocation));
  const engine::Machine machine = TRY(describe_machine(given.machine, command));
  const auto release =
      given.version ? TRY(engine::check_version(command.kind, *given.version)) : std::nullopt;
  hub::Library library(command);
  plan::Plan plan = TRY(plan::make_plan(command, machine, library));
  if (release) plan.footprint.findings.insert(plan.footprint.findings.begin(), *release);

  const PlanView view{plan, machine, plan::make_grid(command, plan, machine, library),
                      given.explain};
  std::fputs(
      (given.json ? to_json(view) : to_text(view, style_for(invocation.environment))).c_str(),
      stdout);
  const plan::Verdict worst = given.strict ? plan::Verdict::fits : plan::Verdict::tight;
  return plan.verdict <= worst ? Exit::done : Exit::no;
}

}  // namespace

Verb plan_verb() {
  const auto given = std::make_shared<PlanOptions>();
  std::vector<Option> options = given->machine.options();
  options.insert(
      options.end(),
      {
          {"MODEL", "TEXT",
           "A GGUF file or URL, OWNER/REPO[:QUANT] on the Hub, or a name in Ollama's store",
           into(given->model, as_text)},
          {"--engine", "NAME",
           "llama.cpp or ollama. Default: recognised from the command or the model",
           into(given->engine, engine::parse_kind)},
          {"--engine-version", "V", "The engine's release, such as b9222",
           into(given->version, as_text)},
          {"--model", "NAME",
           "The model that `ollama serve` will load. Default: the store's largest",
           into(given->stand_in, as_text)},
          {"--explain", "", "Show the arithmetic behind each figure",
           into(given->explain, as_switch)},
          {"--strict", "", "Exit with 1 for `tight` too", into(given->strict, as_switch)},
          {"--json", "", "Print one JSON object", into(given->json, as_switch)},
      });
  return {"plan", "Say what fits in GPU memory and host RAM, and what to change if it does not",
          "Examples:\n"
          "  oomless plan -- llama-server -m model.gguf -c 32768 -np 4\n"
          "  oomless plan --gpu \"rtx 4090\" ggml-org/gpt-oss-20b-GGUF\n"
          "  oomless plan -- OLLAMA_NUM_PARALLEL=4 ollama run llama3.1",
          std::move(options),
          [given](const Invocation& invocation) { return run_plan(*given, invocation); }};
}

}  // namespace oomless::cli
