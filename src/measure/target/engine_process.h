#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/command.h"
#include "engine/diagnostics/post_mortem.h"
#include "platform/host/child_process.h"
#include "platform/net/upstream.h"

namespace oomless::measure {

/// An engine that `measure` runs itself, on a private port.
class EngineProcess {
 public:
  /// Its output is added to the file `log`.
  EngineProcess(const engine::Command& command, net::Url url, std::string key, std::string log,
                engine::PostMortemFactory start_post_mortem);

  [[nodiscard]] Result<> start();
  [[nodiscard]] int pid() const { return process_->pid(); }
  [[nodiscard]] bool is_ready();

  /// Nothing while it runs. Then how it ended, with the diagnosis if memory ran out.
  [[nodiscard]] std::optional<std::string> death();

 private:
  engine::Command command_;
  net::Upstream upstream_;
  std::string log_;
  engine::PostMortemFactory start_post_mortem_;
  std::unique_ptr<engine::PostMortem> post_mortem_;
  std::optional<std::string> death_;
  std::unique_ptr<host::ChildProcess> process_;
};

}  // namespace oomless::measure
