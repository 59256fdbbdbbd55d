#include "host/memory.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "base/text.h"
#include "host/files.h"

namespace oomless::host {
namespace {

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

void apply_cgroups(const std::string& root, Memory& memory) {
  const std::string cgroups = read_text(root + "/proc/self/cgroup").value_or("");
  const std::string mounts = read_text(root + "/proc/self/mountinfo", mebibytes(64)).value_or("");
  for (const std::string_view line : split(mounts, '\n')) {
    // ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS [TAGS...] - TYPE SOURCE SUPER-OPTIONS
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const bool v2 = type == "cgroup2";
    if (!v2 && !(type == "cgroup" && lists_memory(fields.back()))) continue;
    std::string_view path = own_cgroup(cgroups, v2).value_or("/");
    // A container is often given its own cgroup as the mount's root.
    if (fields[3] != "/") path = path.starts_with(fields[3]) ? path.substr(fields[3].size()) : "";
    const std::string mount = root + std::string(fields[4]);
    apply_limits(mount, path, v2 ? "memory.max" : "memory.limit_in_bytes", memory);
    if (v2) continue;
    // Version 1 also reports the limit of ancestors that the mount hides.
    const std::string stat = fmt::format("{}{}/memory.stat", mount, path == "/" ? "" : path);
    const std::string text = read_text(stat).value_or("");
    for (const std::string_view entry : split(text, '\n')) {
      if (!entry.starts_with("hierarchical_memory_limit ")) continue;
      const auto limit = parse_number<std::uint64_t>(entry.substr(entry.find(' ') + 1));
      tighten(memory, limit, stat);
    }
  }
}

}  // namespace

Result<Bytes> read_memory_in_use(const Memory& memory, const std::string& root) {
  if (memory.limiter.empty()) {
    const std::string meminfo = TRY(read_text(root + "/proc/meminfo"));
    return memory.physical - meminfo_field(meminfo, "MemAvailable:").value_or(memory.physical);
  }
  const std::string stat =
      TRY(read_text(memory.limiter.substr(0, memory.limiter.rfind('/')) + "/memory.stat"));
  const std::string_view names =
      memory.limiter.ends_with("memory.max") ? "anon shmem" : "total_rss total_shmem";
  Bytes used;
  for (const std::string_view line : split(stat, '\n')) {
    const std::size_t gap = line.find(' ');
    if (lists_word(names, line.substr(0, gap)))
      used += Bytes{parse_number<std::uint64_t>(line.substr(gap + 1)).value_or(0)};
  }
  return used;
}

Result<Bytes> read_process_memory(int pid, const std::string& root) {
  constexpr std::size_t max_processes = 4096;
  std::vector<std::string> folders{fmt::format("{}/proc/{}", root, pid)};
  Bytes used;
  for (std::size_t i = 0; i < std::min(folders.size(), max_processes); ++i) {
    const Result<std::string> status = read_text(folders[i] + "/status");
    if (!status && i == 0) return tl::make_unexpected(status.error());
    for (const std::string_view name : {"RssAnon:", "RssShmem:"})
      used += meminfo_field(status.value_or(""), name).value_or(Bytes{});
    std::error_code error;
    for (std::filesystem::directory_iterator task(folders[i] + "/task", error);
         !error && task != end(task); task.increment(error)) {
      const std::string children = read_text(task->path() / "children").value_or("");
      for (const std::string_view child : split(trim(children), ' ')) {
        if (!child.empty()) folders.push_back(fmt::format("{}/proc/{}", root, child));
      }
    }
  }
  return used;
}

Result<Memory> read_memory(const std::string& root) {
  const std::string meminfo = TRY(read_text(root + "/proc/meminfo"));
  const auto total = meminfo_field(meminfo, "MemTotal:");
  if (!total) return fail("{}/proc/meminfo has no MemTotal", root);
  Memory memory{.capacity = *total,
                .physical = *total,
                .available = meminfo_field(meminfo, "MemAvailable:").value_or(*total)};
  apply_cgroups(root, memory);
  return memory;
}

}  // namespace oomless::host
