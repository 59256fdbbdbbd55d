#pragma once

#include <functional>
#include <optional>
#include <string>

#include "platform/net/address.h"
#include "watch/host_reader.h"

namespace oomless::watch {

struct Options {
  /// With neither a process nor a cgroup, memory is read only if there is no `upstream`.
  Subject subject;
  std::optional<net::Url> upstream;
  std::string key;
  std::optional<net::Address> listen;

  /// Is given a snapshot each second, once the upstream has been polled if `waits_for_engine`, and
  /// says whether to go on.
  std::function<bool(const Snapshot&)> on_snapshot;
  bool waits_for_engine = false;

  std::function<void(const std::string&)> on_message;
};

/// The folder of a cgroup, which may be named as /proc/PID/cgroup names it.
[[nodiscard]] Result<std::string> find_cgroup(const std::string& path);

/// Until SIGINT or SIGTERM. Fails for a subject that is not there.
[[nodiscard]] Result<> run(const Options& options);

}  // namespace oomless::watch
