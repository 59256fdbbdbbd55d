#pragma once

// Where `diagnose` gets its evidence.

#include <optional>
#include <string>
#include <vector>

#include "cli/verb.h"
#include "diagnose/incident.h"

namespace oomless::cli {

/// A file, or standard input for `-`.
[[nodiscard]] Result<> read_file(const std::string& path, diagnose::Incident& incident);

struct PodOptions {
  std::optional<std::string> pod;
  std::optional<std::string> container;
  std::vector<std::string> kubectl;  ///< Its own options, each with its value.
};

/// Through kubectl: the pod, its events, its siblings, and the logs of the container that matters.
[[nodiscard]] Result<> read_pod(const PodOptions& given, diagnose::Incident& incident);

/// The kernel's log, this cgroup, the GPUs, /dev/shm and the flight records in their usual place.
[[nodiscard]] Result<> read_this_machine(const engine::Environment& environment,
                                         diagnose::Incident& incident);

struct HistoryOptions {
  std::optional<std::string> url;
  std::optional<std::string> query;
  std::optional<Duration> since;
};

[[nodiscard]] Result<> read_history(const HistoryOptions& given,
                                    const engine::Environment& environment,
                                    diagnose::Incident& incident);

}  // namespace oomless::cli
