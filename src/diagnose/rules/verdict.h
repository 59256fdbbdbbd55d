#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/signatures/fact.h"

namespace oomless::diagnose {

enum class Resource { gpu_memory, host_ram, kv_pool, shared_memory, none, unknown };

enum class Cause {
  weights_too_large,
  context_too_large,
  no_runtime_headroom,
  concurrency,
  other_process,
  rollout_overlap,
  fragmentation,
  container_limit,
  node_memory,
  host_growth,
  shm_too_small,
  unschedulable,
  not_memory,
  unknown,
};

enum class Confidence { low, medium, high };

// The names that the JSON uses.
[[nodiscard]] std::string_view name_of(Resource resource);
[[nodiscard]] std::string_view name_of(Cause cause);
[[nodiscard]] std::string_view name_of(Confidence confidence);
[[nodiscard]] std::string_view phase_of(RunStage stage);
[[nodiscard]] std::string_view step_of(RunStage stage);

struct Reason {
  Cause cause = Cause::unknown;
  std::string why;
};

/// The failure that one fact indicates. It points into its incident.
struct Verdict {
  Resource resource = Resource::unknown;
  Cause cause = Cause::unknown;
  Confidence confidence = Confidence::low;
  std::string why;  ///< A clause, of our own words and of numbers.
  RunStage stage = RunStage::unknown;
  const Fact* fact = nullptr;
  int rank = 0;  ///< A cause outranks its consequences.
  std::vector<const Fact*> evidence;
  std::vector<Reason> alternatives;
  std::vector<Reason> ruled_out;

  // For the fixes, where the text gives them.
  std::optional<Bytes> asked;
  std::optional<Bytes> free;
  std::optional<Bytes> total;  ///< Of the GPU, or the limit.
  std::optional<Bytes> others;

  void conclude(Cause found, Confidence certainty, std::string reason);
  void cite(const Fact* more);

  [[nodiscard]] bool is_memory() const { return resource < Resource::none; }
  [[nodiscard]] std::string sentence() const;

  /// `host_ram/serving/container_limit`.
  [[nodiscard]] std::string code() const;

  /// The inverse of `code`.
  [[nodiscard]] bool parse_code(std::string_view code);
};

}  // namespace oomless::diagnose
