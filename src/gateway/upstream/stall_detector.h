#pragma once

#include <cstddef>
#include <optional>

#include "gateway/model.h"

namespace oomless::gateway {

/// Tells a hung engine from a slow one. While requests run and none of them shows a token, it looks
/// for other signs of work: what the engine reports, or else a wrapped engine's CPU time.
class StallDetector {
 public:
  StallDetector(const Model& model, Backend& backend) : model_(model), backend_(backend) {}

  /// Looks for signs until the loop ends.
  net::Task<> watch(net::Loop& loop);

  /// For an engine that has just become ready, and may have other flags than before.
  void reset();

  [[nodiscard]] bool is_stalled(Instant now) const;

  /// `--stall-timeout`, or the engine's default.
  [[nodiscard]] Duration timeout() const;

 private:
  struct CpuSample {
    Instant at;
    Duration used;
  };

  [[nodiscard]] std::optional<engine::WorkProbe> probe() const;
  [[nodiscard]] Duration time_to_cancel() const;
  net::Task<> ask_engine(engine::WorkProbe probe, net::Waiter& waiter);
  void sample_cpu();

  const Model& model_;
  Backend& backend_;
  std::size_t useless_probes_ = 0;
  std::optional<double> counter_;
  Instant last_step_;
  std::optional<CpuSample> cpu_;
  Instant last_cpu_use_;
};

}  // namespace oomless::gateway
