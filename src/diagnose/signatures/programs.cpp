#include "diagnose/signatures/programs.h"

#include <algorithm>
#include <vector>

#include "engine/registry.h"

namespace oomless::diagnose {

std::span<const engine::Diagnostics* const> all_programs() {
  static const auto all = [] {
    std::vector<const engine::Diagnostics*> programs;
    for (const engine::Engine* one : engine::all_engines()) programs.push_back(&one->diagnostics());
    for (std::size_t i = 0; i < programs.size(); ++i) {
      for (const engine::Diagnostics* other : programs[i]->related) {
        if (std::ranges::count(programs, other) == 0) programs.push_back(other);
      }
    }
    return programs;
  }();
  return all;
}

const engine::Diagnostics& unidentified_program() { return engine::generic_engine().diagnostics(); }

}  // namespace oomless::diagnose
