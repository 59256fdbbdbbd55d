#pragma once

#include <string>
#include <vector>

#include "cli/machine_options.h"
#include "gateway/options.h"

namespace oomless::cli {

/// What the user says about the gateway.
struct ServeOptions {
  gateway::Options gateway;
  std::string certificate_file;
  std::string key_file;
  MachineOptions machine;
  std::optional<std::string> flight_record;
  bool force = false;

  /// They write into this object.
  [[nodiscard]] std::vector<Option> options();

  /// `gateway` with its TLS files read, and with the keys that the environment has.
  [[nodiscard]] Result<gateway::Options> resolve(const engine::Environment& environment) const;
};

}  // namespace oomless::cli
