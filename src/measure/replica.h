#pragma once

#include <memory>
#include <optional>
#include <string>

#include "diagnose/sieve.h"
#include "engine/command.h"
#include "platform/host/child_process.h"
#include "platform/net/upstream.h"

namespace oomless::measure {

/// An engine that `measure` runs itself, on a private port.
class Replica {
 public:
  /// Its output is added to the file `log`.
  Replica(engine::Command command, net::Url url, std::string key, std::string log);

  [[nodiscard]] Result<> start();
  [[nodiscard]] int pid() const { return process_->pid(); }
  [[nodiscard]] bool is_ready();

  /// Nothing while it runs. Then how it ended, and what `diagnose` makes of its output.
  [[nodiscard]] std::optional<std::string> death();

 private:
  engine::Command command_;
  net::Upstream upstream_;
  std::string log_;
  std::optional<diagnose::Sieve> output_;
  std::optional<std::string> death_;
  std::unique_ptr<host::ChildProcess> process_;
};

}  // namespace oomless::measure
