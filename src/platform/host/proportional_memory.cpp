#include "platform/host/proportional_memory.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "platform/host/files.h"

namespace oomless::host {
namespace {

struct PageKind {
  Bytes ProcessMemory::*figure;
  std::string_view resident;
  std::string_view proportional;
};

constexpr std::array<PageKind, 3> page_kinds{{{&ProcessMemory::anonymous, "RssAnon:", "Pss_Anon:"},
                                              {&ProcessMemory::file, "RssFile:", "Pss_File:"},
                                              {&ProcessMemory::shared, "RssShmem:", "Pss_Shmem:"}}};

constexpr int rest_for_each_read = 20;
constexpr Duration least_rest = std::chrono::milliseconds(200);

}  // namespace

ProportionalMemory::Reading ProportionalMemory::read(std::vector<int> pids,
                                                     const std::string& root) {
  const Instant start = Clock::now();
  ProcessMemory resident;
  ProcessMemory proportional;
  ProcessMemory largest;
  for (const int pid : pids) {
    const std::string folder = fmt::format("{}/proc/{}", root, pid);
    const std::string rollup = read_text(folder + "/smaps_rollup").value_or("");
    const std::string status = read_text(folder + "/status").value_or("");
    for (const PageKind& kind : page_kinds) {
      const Bytes own = meminfo_field(status, kind.resident).value_or(Bytes{});
      resident.*kind.figure += own;
      proportional.*kind.figure += meminfo_field(rollup, kind.proportional).value_or(own);
      largest.*kind.figure = std::max(largest.*kind.figure, own);
    }
  }
  const Instant end = Clock::now();
  Reading reading{{.pids = std::move(pids)},
                  end + std::max(least_rest, (end - start) * rest_for_each_read)};
  for (const PageKind& kind : page_kinds) {
    reading.excess.*kind.figure =
        resident.*kind.figure - std::max(proportional.*kind.figure, largest.*kind.figure);
  }
  return reading;
}

ProcessMemory ProportionalMemory::correct(ProcessMemory tree) {
  if (tree.pids.size() < 2) return tree;
  const auto collect = [this](Duration wait) {
    if (next_.valid() && next_.wait_for(wait) == std::future_status::ready) last_ = next_.get();
  };
  collect({});
  const bool has_changed = last_.excess.pids != tree.pids;
  if (!next_.valid() && (has_changed || Clock::now() >= last_.good_until)) {
    next_ = std::async(std::launch::async, read, tree.pids, root_);
    if (has_changed) collect(patience_);
  }
  if (last_.excess.pids != tree.pids) return tree;
  for (const PageKind& kind : page_kinds) tree.*kind.figure -= last_.excess.*kind.figure;
  return tree;
}

}  // namespace oomless::host
