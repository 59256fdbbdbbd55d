#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/machine_options.h"
#include "cli/plan/command.h"
#include "plan/manifest.h"
#include "report/terminal.h"

namespace oomless::cli {

/// The options that only `plan -f` has.
struct ManifestOptions {
  std::optional<std::string> file;
  std::optional<std::string> workload;
  std::optional<plan::Margin> margin;
  std::optional<std::uint32_t> cluster_gpus;
  bool patch = false;

  /// They write into this object.
  [[nodiscard]] std::vector<Option> options();
  [[nodiscard]] bool is_given() const {
    return file || workload || margin || cluster_gpus || patch;
  }
};

/// What `plan -f` takes from the options that every plan has.
struct ManifestRequest {
  CommandOptions command;
  MachineOptions machine;
  report::Style style;
  bool overlap = false;
  bool json = false;
  bool explain = false;
  bool strict = false;
};

/// Plans each engine in the file, and prints the answer. Our own environment finds the models.
[[nodiscard]] Result<Exit> plan_manifest(const ManifestOptions& given,
                                         const ManifestRequest& request,
                                         const Invocation& invocation);

}  // namespace oomless::cli
