// Reads lines of SECONDS PROMPT OUTPUT, and replays them at 1.2 times the sustainable load.

#include <iostream>
#include <vector>

#include <fmt/core.h>

#include "admission/replay.h"

int main() try {
  using namespace oomless::admission;
  std::vector<Arrival> trace;
  for (Arrival one; std::cin >> one.seconds >> one.prompt >> one.output;) trace.push_back(one);
  if (trace.empty()) return 2;
  const double stretch = sustainable_stretch(trace) / 1.2;
  const Outcome oracle = replay(trace, Policy::oracle, stretch);
  for (const auto& [name, policy] : {std::pair("told", Policy::oracle),
                                     {"default", Policy::leased},
                                     {"--no-pause", Policy::strict}}) {
    const Outcome outcome = replay(trace, policy, stretch);
    fmt::print(
        "  {:11}{:5} good of {}, {:.1f}% of told; {} failed, {} overflows; {} pauses, the longest "
        "gap {:.1f} s\n",
        name, outcome.good, trace.size(),
        100.0 * static_cast<double>(outcome.good) / static_cast<double>(oracle.good),
        outcome.failed, outcome.overflows, outcome.pauses, outcome.longest_pause);
  }
  return 0;
} catch (const std::exception&) {
  return 1;
}
