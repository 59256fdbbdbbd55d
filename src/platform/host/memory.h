#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"

namespace oomless::host {

/// The RAM that this process and its children may use.
struct Memory {
  Bytes capacity;       ///< The tighter of the machine and the cgroup.
  std::string limiter;  ///< The cgroup file that sets the capacity. Empty where the machine does.
  std::string cgroup;   ///< The folder that counts this process's memory, if one is seen.
  Bytes physical;
  Bytes available;  ///< What the whole machine could give now without swapping.
};

/// Reads /proc and the cgroup tree, v1 or v2, under `root`.
[[nodiscard]] Result<Memory> read_memory(const std::string& root = "");

/// The same for another process. Where its cgroup cannot be seen from here, that fails: this
/// process's own never stands in for it.
[[nodiscard]] Result<Memory> read_memory_of(int pid, const std::string& root = "");

/// The same for the cgroup in `folder`.
[[nodiscard]] Result<Memory> read_memory_at(std::string folder, const std::string& root = "");

/// `memory` with the `memory.high` of its cgroup or an ancestor as the limit, where that is
/// tighter. Beyond it the kernel kills nothing, but stalls whatever allocates.
[[nodiscard]] Memory within_memory_high(Memory memory);

/// The folder of `memory.limiter`, or else `memory.cgroup`.
[[nodiscard]] std::string limited_cgroup(const Memory& memory);

/// From a file of the kernel's with lines of `NAME: NUMBER kB`. `name` ends in the colon.
[[nodiscard]] std::optional<Bytes> meminfo_field(std::string_view meminfo, std::string_view name);

/// From a file of the kernel's with lines of `NAME NUMBER`.
[[nodiscard]] std::optional<std::uint64_t> counter(std::string_view text, std::string_view name);

/// What the kernel cannot take back from the cgroup of `memory.limiter`, or else from the machine.
[[nodiscard]] Result<Bytes> read_memory_in_use(const Memory& memory, const std::string& root = "");

/// Of a process and its descendants, summed: see `ProportionalMemory` for the pages that they
/// share.
struct ProcessMemory {
  Bytes anonymous;
  Bytes file;
  Bytes shared;
  Bytes highest;  ///< The most that any one of them has ever had resident.
  std::vector<int> pids;

  /// What the kernel cannot take back.
  [[nodiscard]] Bytes held() const { return anonymous + shared; }
  [[nodiscard]] Bytes resident() const { return held() + file; }
};

[[nodiscard]] Result<ProcessMemory> read_process_memory(int pid, const std::string& root = "");

/// What the kernel has counted, where it can be read.
struct OomCounts {
  std::optional<std::uint64_t> kills;       ///< In this cgroup, or else on the machine.
  std::optional<std::uint64_t> limit_hits;  ///< How often the cgroup's limit was the reason.
};

[[nodiscard]] OomCounts read_oom_counts(const Memory& memory, const std::string& root = "");

/// The kernel's ring buffer, as dmesg prints it.
[[nodiscard]] Result<std::string> read_kernel_log();

}  // namespace oomless::host
