#pragma once

#include <optional>
#include <vector>

#include "measure/envelope/envelope.h"
#include "platform/host/nvml.h"

namespace oomless::measure {

/// Samples the memory of an engine's processes, into an envelope.
class Gauge {
 public:
  struct Figures {
    std::optional<Bytes> host;  ///< Resident.
    std::optional<Bytes> held;  ///< The part that the kernel cannot take back.
    std::optional<Bytes> gpu;   ///< Of the fullest.
  };

  explicit Gauge(envelope::Memory& memory) : memory_(memory) {}

  /// The roots of the trees to follow from now on.
  void follow(std::vector<int> pids);

  /// `counts` says whether it is part of the engine's own peak.
  Figures sample(double time, bool counts = true);

  /// Since this was last asked.
  [[nodiscard]] Figures take_peak() { return std::exchange(peak_, {}); }

 private:
  envelope::Memory& memory_;
  std::vector<int> pids_;
  std::optional<host::Nvml> nvml_;
  std::optional<Bytes> highest_;
  Figures peak_;
  double spacing_ = 0.2;  ///< Of the timeline. It doubles whenever that is full.
};

}  // namespace oomless::measure
