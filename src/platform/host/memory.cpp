#include "platform/host/memory.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include <sys/klog.h>

#include "base/text.h"
#include "platform/host/files.h"

namespace oomless::host {
namespace {

bool lists_memory(std::string_view controllers) {
  return std::ranges::count(split(controllers, ','), "memory") > 0;
}

/// This process's cgroup in the v2 hierarchy, or in the v1 hierarchy for memory.
std::optional<std::string_view> own_cgroup(std::string_view cgroups, bool v2) {
  for (const std::string_view line : split(cgroups, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3 || !(v2 ? line.starts_with("0::") : lists_memory(fields[1]))) continue;
    return line.substr(fields[0].size() + fields[1].size() + 2);
  }
  return std::nullopt;
}

void tighten(Memory& memory, std::optional<std::uint64_t> limit, const std::string& file) {
  if (!limit || *limit >= memory.capacity.value) return;
  memory.capacity = Bytes{*limit};
  memory.limiter = file;
}

/// Applies the limits of `path` and its ancestors, as far as they are visible under `mount`.
void apply_limits(const std::string& mount, std::string_view path, std::string_view file,
                  Memory& memory) {
  if (path == "/") path = "";
  while (true) {
    const std::string name = fmt::format("{}{}/{}", mount, path, file);
    const auto limit = parse_number<std::uint64_t>(trim(read_text(name).value_or("")));
    tighten(memory, limit, name);
    if (!contains(path, "/")) return;
    path = path.substr(0, path.rfind('/'));
  }
}

/// Version 1 also reports the limit of ancestors that the mount hides.
void apply_hidden_limit(const std::string& folder, Memory& memory) {
  const std::string stat = folder + "/memory.stat";
  tighten(memory, counter(read_text(stat).value_or(""), "hierarchical_memory_limit"), stat);
}

/// `owner` is the folder in /proc of the process whose cgroup it is, and `viewer` that of the one
/// whose mounts lie under `files`. Says whether they show that cgroup.
bool apply_cgroups(const std::string& owner, const std::string& viewer, const std::string& files,
                   Memory& memory) {
  const std::string cgroups = read_text(owner + "/cgroup").value_or("");
  const std::string mounts = read_text(viewer + "/mountinfo", mebibytes(64)).value_or("");
  bool is_seen = false;
  for (const std::string_view line : split(mounts, '\n')) {
    // ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS [TAGS...] - TYPE SOURCE SUPER-OPTIONS
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const bool v2 = type == "cgroup2";
    if (!v2 && !(type == "cgroup" && lists_memory(fields.back()))) continue;
    std::string_view path = own_cgroup(cgroups, v2).value_or("/");
    // A container is often given its own cgroup as the mount's root.
    if (fields[3] != "/" && !path.starts_with(fields[3]) && owner != viewer) continue;
    if (fields[3] != "/") path = path.starts_with(fields[3]) ? path.substr(fields[3].size()) : "";
    const std::string mount = files + std::string(fields[4]);
    const std::string own = mount + std::string(path == "/" ? "" : path);
    if (path.starts_with("/..")) continue;
    is_seen |= read_text(own + "/memory.stat").has_value();
    apply_limits(mount, path, v2 ? "memory.max" : "memory.limit_in_bytes", memory);
    if (read_text(own + (v2 ? "/memory.events" : "/memory.oom_control"))) memory.cgroup = own;
    if (!v2) apply_hidden_limit(own, memory);
  }
  // In version 2 a cgroup without the memory controller is charged to an ancestor.
  if (memory.cgroup.empty() && memory.limiter.ends_with("memory.max"))
    memory.cgroup = limited_cgroup(memory);
  return is_seen;
}

Result<Memory> read_machine(const std::string& root) {
  const std::string meminfo = TRY(read_text(root + "/proc/meminfo"));
  const auto total = meminfo_field(meminfo, "MemTotal:");
  if (!total) return fail("{}/proc/meminfo has no MemTotal", root);
  return Memory{.capacity = *total,
                .physical = *total,
                .available = meminfo_field(meminfo, "MemAvailable:").value_or(*total)};
}

}  // namespace

std::optional<Bytes> meminfo_field(std::string_view meminfo, std::string_view name) {
  for (const std::string_view line : split(meminfo, '\n')) {
    if (!line.starts_with(name)) continue;
    const std::string_view value = trim(line.substr(name.size()));
    if (const auto number = parse_number<std::uint64_t>(value.substr(0, value.find(' ')))) {
      return kibibytes(*number);
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> counter(std::string_view text, std::string_view name) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(name) && line.substr(name.size()).starts_with(' '))
      return parse_number<std::uint64_t>(line.substr(name.size() + 1));
  }
  return std::nullopt;
}

std::string limited_cgroup(const Memory& memory) {
  return memory.limiter.empty() ? memory.cgroup
                                : memory.limiter.substr(0, memory.limiter.rfind('/'));
}

Memory within_memory_high(Memory memory) {
  const std::string cgroup = memory.cgroup;
  if (!cgroup.empty()) apply_limits("", cgroup, "memory.high", memory);
  return memory;
}

Result<Bytes> read_memory_in_use(const Memory& memory, const std::string& root) {
  if (memory.limiter.empty()) {
    const std::string meminfo = TRY(read_text(root + "/proc/meminfo"));
    return memory.physical - meminfo_field(meminfo, "MemAvailable:").value_or(memory.physical);
  }
  const std::string stat = TRY(read_text(limited_cgroup(memory) + "/memory.stat"));
  const bool v2 = is_one_of(base_name(memory.limiter), {"memory.max", "memory.high"});
  const std::string_view names = v2 ? "anon shmem" : "total_rss total_shmem";
  Bytes used;
  for (const std::string_view name : split(names, ' '))
    used += Bytes{counter(stat, name).value_or(0)};
  return used;
}

Result<ProcessMemory> read_process_memory(int pid, const std::string& root) {
  constexpr std::size_t max_processes = 4096;
  ProcessMemory memory{.pids = {pid}};
  for (std::size_t i = 0; i < std::min(memory.pids.size(), max_processes); ++i) {
    const std::string folder = fmt::format("{}/proc/{}", root, memory.pids[i]);
    const Result<std::string> status = read_text(folder + "/status");
    if (!status && i == 0) return tl::make_unexpected(status.error());
    if (!status) continue;
    if (i == 0 && !meminfo_field(*status, "RssAnon:")) return fail("process {} has ended", pid);
    const auto field = [&](std::string_view name) {
      return meminfo_field(*status, name).value_or(Bytes{});
    };
    memory.anonymous += field("RssAnon:");
    memory.file += field("RssFile:");
    memory.shared += field("RssShmem:");
    memory.highest = std::max(memory.highest, field("VmHWM:"));
    std::error_code error;
    for (std::filesystem::directory_iterator task(folder + "/task", error);
         !error && task != end(task); task.increment(error)) {
      const std::string children = read_text(task->path() / "children").value_or("");
      for (const std::string_view child : split(trim(children), ' ')) {
        if (const auto number = parse_number<int>(child)) memory.pids.push_back(*number);
      }
    }
  }
  return memory;
}

OomCounts read_oom_counts(const Memory& memory, const std::string& root) {
  const auto read = [](const std::string& path, std::string_view name) {
    return counter(read_text(path).value_or(""), name);
  };
  if (memory.cgroup.empty()) return {read(root + "/proc/vmstat", "oom_kill"), 0};
  OomCounts counts{read(memory.cgroup + "/memory.events", "oom_kill"), 0};
  if (!counts.kills) counts.kills = read(memory.cgroup + "/memory.oom_control", "oom_kill");
  if (!memory.limiter.empty())
    counts.limit_hits = read(limited_cgroup(memory) + "/memory.events", "oom");
  return counts;
}

Result<std::string> read_kernel_log() {
  constexpr int read_all = 3;
  constexpr int size_of_buffer = 10;
  std::string text(static_cast<std::size_t>(std::max(klogctl(size_of_buffer, nullptr, 0), 1)),
                   '\0');
  const int count = klogctl(read_all, text.data(), static_cast<int>(text.size()));
  if (count < 0) return fail("{}", system_message(errno));
  text.resize(static_cast<std::size_t>(count));
  return text;
}

Result<Memory> read_memory(const std::string& root) {
  Memory memory = TRY(read_machine(root));
  apply_cgroups(root + "/proc/self", root + "/proc/self", root, memory);
  return memory;
}

Result<Memory> read_memory_of(int pid, const std::string& root) {
  const std::string self = root + "/proc/self";
  const std::string other = fmt::format("{}/proc/{}", root, pid);
  if (read_text(other + "/cgroup").value_or("?") == read_text(self + "/cgroup").value_or(""))
    return read_memory(root);
  Memory memory = TRY(read_machine(root));
  if (apply_cgroups(other, self, root, memory) ||
      apply_cgroups(other, other, other + "/root", memory))
    return memory;
  return fail("the cgroup of process {} cannot be seen from here", pid);
}

Result<Memory> read_memory_at(std::string folder, const std::string& root) {
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  if (!read_text(folder + "/memory.stat"))
    return fail("{} is not the folder of a cgroup with the memory controller", in_quotes(folder));
  Memory memory = TRY(read_machine(root));
  memory.cgroup = folder;
  for (const std::string_view file : {"memory.max", "memory.limit_in_bytes"})
    apply_limits("", folder, file, memory);
  apply_hidden_limit(folder, memory);
  return memory;
}

}  // namespace oomless::host
