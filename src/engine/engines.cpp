#include "engine/engines.h"

#include "base/text.h"
#include "engine/llama_cpp/estimate.h"
#include "engine/llama_cpp/remedies.h"
#include "engine/ollama/estimate.h"

namespace oomless::engine {

Result<Footprint> estimate(const Command& command, const Machine& machine, Library& library,
                           std::optional<Load> load) {
  if (command.kind == Kind::generic) return fail("a generic engine cannot be planned");
  if (command.kind == Kind::ollama) return ollama::estimate(command, machine, library, load);
  if (!load) return llama_cpp::estimate(command, machine, library);
  Command loaded = llama_cpp::without(command, "--kv-unified");
  loaded = llama_cpp::with(std::move(loaded), {"-np", std::to_string(load->users)});
  loaded = llama_cpp::with(std::move(loaded),
                           {"-c", std::to_string((load->context * load->users).value)});
  return llama_cpp::estimate(loaded, machine, library);
}

std::vector<Remedy> remedies(const Command& command, const Footprint& footprint, Library& library) {
  if (command.kind == Kind::ollama) return ollama::remedies(command, footprint, library);
  return llama_cpp::remedies(command, footprint, library);
}

Result<std::optional<Finding>> check_version(Kind kind, std::string_view version) {
  const std::string known = kind == Kind::ollama ? std::string(ollama::known_release)
                                                 : fmt::format("b{}", llama_cpp::known_build);
  const auto digits = [](std::string_view text) {
    return text.substr(text.starts_with('b') || text.starts_with('v') ? 1 : 0);
  };
  const std::string_view given = digits(version);
  if (given.empty() || !is_digit(given.front())) {
    return fail("--engine-version: {} is not a release such as {}", in_quotes(version), known);
  }
  if (given == digits(known)) return std::nullopt;
  return Finding{"other_release", Severity::warning,
                 fmt::format("These figures follow {}. Release {} may have other defaults, and "
                             "allocate differently.",
                             known, printable(version))};
}

}  // namespace oomless::engine
