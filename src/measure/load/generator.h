#pragma once

#include <functional>
#include <span>

#include "measure/target/target.h"

namespace oomless::measure {

/// Sends each request when it is due, whatever has become of the others. One thread, and a
/// connection for each request.
class LoadGenerator {
 public:
  /// `tick` is called ten times a second, and may end the wave by returning false.
  LoadGenerator(Target& target, PromptGenerator prompts, Duration timeout,
                std::function<bool()> tick)
      : target_(target), prompts_(prompts), timeout_(timeout), tick_(std::move(tick)) {}

  /// `requests` are in the order that they are due. Once ten have failed, no more are sent.
  [[nodiscard]] Wave send_wave(std::span<const Request> requests);

  /// Finds the route and the fields that the target takes, and how it counts.
  [[nodiscard]] Result<> calibrate();

  /// The most requests that the target has said it had, since this was last asked.
  [[nodiscard]] double take_most_reported() { return std::exchange(most_reported_, 0); }

 private:
  class WaveRunner;

  [[nodiscard]] std::string body_of(const Request& request);
  [[nodiscard]] RequestResult try_units(std::uint64_t units);

  Target& target_;
  PromptGenerator prompts_;
  Duration timeout_;
  std::function<bool()> tick_;
  Instant next_tick_;
  Instant next_poll_;
  double most_reported_ = 0;
};

}  // namespace oomless::measure
