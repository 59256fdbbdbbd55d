#pragma once

#include <optional>
#include <string>
#include <vector>

#include "platform/host/memory.h"
#include "platform/host/proportional_memory.h"
#include "watch/snapshot.h"

namespace oomless::watch {

/// A process and its descendants, a cgroup, or with neither this process's cgroup or machine.
struct Subject {
  std::optional<int> pid;
  std::string cgroup;
};

/// Reads the memory that will run out first: a limited cgroup's, or else the subject's own.
class HostReader {
 public:
  explicit HostReader(Subject subject) : subject_(std::move(subject)) {}

  /// Its `peak` is one that the kernel has noted since the last reading, if that is higher.
  [[nodiscard]] Result<HostFigures> read(std::map<std::string, std::string>& absent);

  /// The working set alone, for a twentieth of the cost.
  [[nodiscard]] std::optional<Bytes> read_working_set() const;

  [[nodiscard]] std::optional<std::uint64_t> oom_kills() const;
  [[nodiscard]] const std::vector<int>& pids() const { return pids_; }

 private:
  [[nodiscard]] Result<HostFigures> read_cgroup(const host::Memory& memory);
  [[nodiscard]] Result<HostFigures> read_processes(const Result<host::Memory>& memory);
  void note_high_water_mark(std::optional<Bytes> high_water, Bytes reclaimable,
                            HostFigures& figures);

  Subject subject_;
  std::optional<Result<host::Memory>> memory_;
  std::string usage_file_;  ///< Empty unless a cgroup is read.
  Bytes usage_;
  Bytes inactive_;
  std::optional<Bytes> high_water_;
  std::vector<int> pids_;
  host::ProportionalMemory proportional_{std::chrono::milliseconds(100)};
};

}  // namespace oomless::watch
