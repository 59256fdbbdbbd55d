#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/machine_options.h"
#include "measure/envelope/envelope.h"
#include "plan/checks/resources.h"
#include "plan/command_request.h"

namespace oomless::cli {

struct PlanOptions {
  plan::CommandRequest command;
  MachineOptions machine;

  // Only for `-f`.
  std::optional<std::string> file;
  std::optional<std::string> workload;
  std::optional<plan::Margin> margin;
  std::optional<std::uint32_t> cluster_gpus;
  bool patch = false;

  std::optional<envelope::Envelope> envelope;
  bool any_gpu = false;
  bool overlap = false;
  bool list = false;
  bool json = false;
  bool explain = false;
  bool strict = false;

  [[nodiscard]] bool is_for_file() const {
    return file || workload || margin || cluster_gpus || patch;
  }

  /// They write into this object.
  [[nodiscard]] std::vector<Option> options();
};

}  // namespace oomless::cli
