#pragma once

#include <optional>
#include <string_view>

namespace oomless::engine {

/// What a reply of 200 shows of an engine's work.
struct WorkReport {
  bool is_proof = false;  ///< Only an engine that has just finished a step sends it.
  double counter = 0;     ///< It changes with each step.
};

/// A route that shows whether an engine works, while none of its replies shows a token.
struct WorkProbe {
  std::string_view route;

  /// Empty where the reply has no such figure, so that the route is of no use.
  std::optional<WorkReport> (*read)(std::string_view reply) = nullptr;
};

/// The token counters of `/metrics`.
extern const WorkProbe metrics_work_probe;

}  // namespace oomless::engine
