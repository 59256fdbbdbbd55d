#include "watch/host_reader.h"

#include <unistd.h>

#include "base/text.h"
#include "platform/host/files.h"

namespace oomless::watch {
namespace {

std::optional<Bytes> size_in(const std::string& path) {
  const auto size = parse_number<std::uint64_t>(trim(host::read_text(path).value_or("")));
  return size ? std::optional(Bytes{*size}) : std::nullopt;
}

/// By its name in version 2, or else in version 1.
std::optional<Bytes> stat_of(std::string_view stat, std::string_view name,
                             std::string_view old_name) {
  std::optional<std::uint64_t> size = host::counter(stat, old_name);
  if (!size) size = host::counter(stat, name);
  return size ? std::optional(Bytes{*size}) : std::nullopt;
}

std::optional<double> stalled_seconds(const std::string& path) {
  const std::string text = host::read_text(path).value_or("");
  const std::string_view line = split(text, '\n').front();
  const auto microseconds = parse_number<double>(line.substr(line.rfind('=') + 1));
  return microseconds ? std::optional(*microseconds / 1e6) : std::nullopt;
}

}  // namespace

void HostReader::note_high_water_mark(std::optional<Bytes> high_water, Bytes reclaimable,
                                      HostFigures& figures) {
  figures.peak = high_water_ && high_water > high_water_
                     ? std::max(*high_water - reclaimable, figures.working_set)
                     : figures.working_set;
  high_water_ = high_water;
}

Result<HostFigures> HostReader::read_cgroup(const host::Memory& memory) {
  const std::string folder = host::limited_cgroup(memory);
  const std::string stat = TRY(host::read_text(folder + "/memory.stat"));
  const bool is_v1 = host::counter(stat, "total_rss").has_value();
  usage_file_ = folder + (is_v1 ? "/memory.usage_in_bytes" : "/memory.current");
  const std::optional<Bytes> usage = size_in(usage_file_);
  if (!usage) return fail("{} cannot be read", printable(usage_file_));
  usage_ = *usage;
  const Bytes inactive_before = std::exchange(
      inactive_, stat_of(stat, "inactive_file", "total_inactive_file").value_or(Bytes{}));
  HostFigures figures{.scope = "cgroup",
                      .working_set = usage_ - inactive_,
                      .limit = memory.capacity,
                      .anonymous = stat_of(stat, "anon", "total_rss"),
                      .file = stat_of(stat, "file", "total_cache"),
                      .shared = stat_of(stat, "shmem", "total_shmem"),
                      .stalled_seconds = stalled_seconds(folder + "/memory.pressure")};
  if (figures.file) *figures.file -= figures.shared.value_or(Bytes{});
  note_high_water_mark(size_in(folder + (is_v1 ? "/memory.max_usage_in_bytes" : "/memory.peak")),
                       std::max(inactive_, inactive_before), figures);
  pids_.clear();
  const std::string members = host::read_text(memory.cgroup + "/cgroup.procs").value_or("");
  for (const std::string_view line : split(members, '\n')) {
    if (const auto pid = parse_number<int>(line)) pids_.push_back(*pid);
  }
  return figures;
}

Result<HostFigures> HostReader::read_processes(const Result<host::Memory>& memory) {
  pids_.clear();
  const host::ProcessMemory tree = proportional_.correct(
      TRY(host::read_process_memory(*subject_.pid).map_error([&](const Error& /*error*/) {
        return Error{fmt::format("there is no process {}", *subject_.pid)};
      })));
  pids_ = tree.pids;
  HostFigures figures{.scope = "process",
                      .working_set = tree.resident(),
                      .anonymous = tree.anonymous,
                      .file = tree.file,
                      .shared = tree.shared};
  note_high_water_mark(tree.highest, {}, figures);
  if (!memory) return figures;
  // What it has, and what the machine can still give it.
  figures.limit = std::min(memory->physical,
                           tree.held() + memory->physical - TRY(host::read_memory_in_use(*memory)));
  figures.stalled_seconds = stalled_seconds("/proc/pressure/memory");
  return figures;
}

Result<HostFigures> HostReader::read(std::map<std::string, std::string>& absent) {
  if (!subject_.cgroup.empty()) {
    memory_ = host::read_memory_at(subject_.cgroup);
  } else if (!memory_) {
    memory_ = subject_.pid ? host::read_memory_of(*subject_.pid) : host::read_memory();
  } else if (*memory_ && !(*memory_)->limiter.empty()) {
    memory_ = host::read_memory_at((*memory_)->cgroup);  // A limit can be changed in place.
  }
  const Result<host::Memory>& memory = *memory_;
  usage_file_.clear();
  HostFigures figures;
  if (memory && (!memory->limiter.empty() || !subject_.cgroup.empty())) {
    figures = TRY(read_cgroup(*memory));
    if (subject_.pid)
      pids_ = host::read_process_memory(*subject_.pid).value_or(host::ProcessMemory()).pids;
  } else if (subject_.pid) {
    figures = TRY(read_processes(memory));
  } else {
    const Bytes used = TRY(host::read_memory_in_use(TRY(Result<host::Memory>(memory))));
    figures = {.scope = "machine",
               .working_set = used,
               .peak = used,
               .limit = memory->physical,
               .stalled_seconds = stalled_seconds("/proc/pressure/memory")};
    absent["kinds_of_memory"] = "they are read for a process or a cgroup: give --pid or --cgroup";
  }

  const auto explain = [&](const char* figure, bool is_known, const char* reason) {
    if (!is_known) absent[figure] = memory ? reason : memory.error().message;
  };
  explain("limit", figures.limit.has_value(), "");
  explain("pressure", figures.stalled_seconds.has_value(),
          "the kernel does not count stalls here: that takes PSI, and for a cgroup version 2");

  return figures;
}

std::optional<std::uint64_t> HostReader::oom_kills() const {
  if (!memory_ || !*memory_) return std::nullopt;
  host::Memory memory = **memory_;
  // Version 2 counts the kills of a cgroup's descendants too.
  if (memory.limiter.ends_with("memory.max")) memory.cgroup = host::limited_cgroup(memory);
  return host::read_oom_counts(memory).kills;
}

std::optional<Bytes> HostReader::read_working_set() const {
  if (!usage_file_.empty()) {
    const std::optional<Bytes> usage = size_in(usage_file_);
    if (!usage) return std::nullopt;
    if (*usage <= scaled(usage_, 1.01)) return *usage - inactive_;
    // A rise may be only files that are being read.
    const std::string stat =
        host::read_text(usage_file_.substr(0, usage_file_.rfind('/')) + "/memory.stat")
            .value_or("");
    return *usage - stat_of(stat, "inactive_file", "total_inactive_file").value_or(inactive_);
  }
  std::optional<Bytes> resident;
  for (const int pid : pids_) {
    const std::string text = host::read_text(fmt::format("/proc/{}/statm", pid)).value_or("");
    const std::vector<std::string_view> pages = split(text, ' ');
    if (pages.size() > 1)
      resident =
          resident.value_or(Bytes{}) + Bytes{parse_number<std::uint64_t>(pages[1]).value_or(0)} *
                                           static_cast<std::uint64_t>(getpagesize());
  }
  return resident;
}

}  // namespace oomless::watch
