#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "base/units.h"

namespace oomless::gateway {

/// The sizes and times of the latest requests that were answered, and nothing of their text.
class WorkloadSampler {
 public:
  struct Sample {
    Instant arrival;
    std::uint64_t prompt = 0;
    std::uint64_t output = 0;
    std::uint64_t concurrency = 0;  ///< Requests in the gateway when it arrived, itself included.
  };

  void add(const Sample& sample);

  /// `oomless.workload/1`.
  [[nodiscard]] std::string profile() const;

  /// Mooncake's JSON lines. No two prompts share a block, since their text is not kept.
  [[nodiscard]] std::string trace() const;

 private:
  std::deque<Sample> samples_;
};

}  // namespace oomless::gateway
