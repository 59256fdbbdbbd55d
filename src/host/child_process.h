#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "base/error.h"

namespace oomless::host {

/// A program in a process group of its own, so that Ctrl-C does not reach it. The group cannot
/// outlive this object, nor this process, even if that is killed outright.
class ChildProcess {
 public:
  /// The child has this process's environment and output, and no input.
  [[nodiscard]] static Result<std::unique_ptr<ChildProcess>> start(std::vector<std::string> words);

  ChildProcess(pid_t pid, int lifeline) : pid_(pid), lifeline_(lifeline) {}
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// How it ended, in words such as "exited with status 1", or nothing while it runs.
  [[nodiscard]] std::optional<std::string> ending();

  /// Sends SIGTERM to the group.
  void ask_to_stop() const;

 private:
  pid_t pid_;
  int lifeline_;
  std::optional<std::string> ending_;
};

}  // namespace oomless::host
