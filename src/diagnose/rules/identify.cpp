#include "diagnose/rules/identify.h"

#include <algorithm>

#include "base/text.h"
#include "diagnose/signatures/programs.h"

namespace oomless::diagnose {

const engine::Diagnostics& identify_program(const Incident& incident) {
  using engine::Diagnostics;
  if (incident.command) return incident.command->engine->diagnostics();
  const auto matches = [&](const Diagnostics* program) {
    return std::ranges::count(incident.facts, program, &Fact::program);
  };
  for (const Diagnostics* program : all_programs()) {
    if (program->one_signature_identifies && matches(program) > 0) return *program;
  }

  std::vector<const Diagnostics*> by_priority(all_programs().begin(), all_programs().end());
  std::ranges::stable_sort(by_priority, std::greater(), &Diagnostics::marker_priority);
  for (const Diagnostics* program : by_priority) {
    for (const std::string_view marker : program->markers) {
      if (incident.mentions(marker)) return *program;
    }
  }

  const Diagnostics* const most =
      std::ranges::max(all_programs(), {}, [&](const Diagnostics* program) {
        const auto count = matches(program);
        return std::pair(count > 0 && !program->is_runtime, count);
      });
  return matches(most) > 0 ? *most : unidentified_program();
}

bool is_engine_process(std::string_view name) {
  const std::string lowered = lower(name);
  return std::ranges::any_of(all_programs(), [&](const engine::Diagnostics* program) {
    return std::ranges::any_of(program->process_names,
                               [&](std::string_view part) { return contains(lowered, part); });
  });
}

}  // namespace oomless::diagnose
