#include "platform/host/cpu_time.h"

#include <unistd.h>

#include "base/text.h"
#include "platform/host/files.h"
#include "platform/host/memory.h"

namespace oomless::host {

std::optional<Duration> read_cpu_time(int pid) {
  // utime, stime, cutime and cstime, counted from the field after the program's name.
  constexpr std::size_t first_field = 11;
  constexpr std::size_t end_field = 15;
  const Result<ProcessMemory> tree = read_process_memory(pid);
  if (!tree) return std::nullopt;
  std::int64_t ticks = 0;
  for (const int member : tree->pids) {
    const std::string stat = read_text(fmt::format("/proc/{}/stat", member)).value_or("");
    const std::vector<std::string_view> fields =
        split(trim(std::string_view(stat).substr(stat.rfind(')') + 1)), ' ');
    for (std::size_t i = first_field; i < end_field && i < fields.size(); ++i)
      ticks += parse_number<std::int64_t>(fields[i]).value_or(0);
  }
  return ticks * (Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK));
}

}  // namespace oomless::host
