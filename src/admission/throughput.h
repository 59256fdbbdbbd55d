#pragma once

#include <deque>
#include <optional>

#include "base/units.h"

namespace oomless::admission {

/// How fast an engine has been seen to work.
class Throughput {
 public:
  void learn_prefill(Tokens prompt, Duration time);
  void learn_run(Tokens output, Duration time);

  /// For a long prompt that may have been cached, or whose size is only a bound.
  void learn_first_token(Tokens prompt, Duration time);

  /// Nothing until a long prompt has been timed.
  [[nodiscard]] std::optional<double> prefill_seconds(Tokens prompt) const;

  /// Longer than an engine that still works would take for so much.
  [[nodiscard]] double most_seconds_for(Tokens prompt, Tokens output) const;

  [[nodiscard]] double mean_run_seconds() const { return run_seconds_.value_or(1); }

  /// Of the last few. Zero until there are enough to go by.
  [[nodiscard]] Duration shortest_run() const;

 private:
  std::optional<double> seconds_a_prompt_token_;
  std::optional<double> seconds_an_output_token_;
  std::optional<double> run_seconds_;
  std::deque<Duration> runs_;
  double slowest_seconds_a_prompt_token_ = 0;
  std::size_t first_tokens_ = 0;
};

}  // namespace oomless::admission
