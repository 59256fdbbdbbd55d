#pragma once

#include <functional>
#include <optional>

#include "platform/net/address.h"
#include "watch/host_reader.h"

namespace oomless::watch {

struct Options {
  std::optional<Subject> subject;
  std::optional<net::Url> upstream;
  std::string key;
  std::optional<net::Address> listen;

  /// Is given a snapshot each second, and says whether to go on.
  std::function<bool(const Snapshot&)> show;
  std::function<void(const std::string&)> tell;
};

/// Until SIGINT or SIGTERM.
[[nodiscard]] Result<> run(const Options& options);

}  // namespace oomless::watch
