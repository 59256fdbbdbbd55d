#pragma once

#include <cstdint>
#include <string>

#include "measure/load/request.h"

namespace oomless::measure {

/// How a target counts tokens. A prompt is a run of units, each of which is one token where
/// possible.
struct TokenCalibration {
  bool uses_letters = false;  ///< In place of short, common words.
  double tokens_per_unit = 1;
  Tokens overhead;          ///< Of the chat template.
  bool is_checked = false;  ///< The target reports its counts, and they follow the units.

  [[nodiscard]] bool is_exact() const { return is_checked && tokens_per_unit == 1; }
  [[nodiscard]] std::uint64_t units_for(Tokens prompt) const;

  /// What such a prompt really has: the template sets a least length.
  [[nodiscard]] Tokens length_of(Tokens prompt) const;
};

/// Makes prompts that share nothing but the template, unless they are told to.
class PromptGenerator {
 public:
  PromptGenerator(std::uint64_t seed, Tokens shared_prefix)
      : seed_(seed), next_(seed), shared_(shared_prefix) {}

  /// It needs no escaping in JSON.
  void append(const TokenCalibration& calibration, const Request& request, std::string& text);

 private:
  std::uint64_t seed_;
  std::uint64_t next_;
  Tokens shared_;
};

/// SplitMix64, which moves `state` on.
[[nodiscard]] std::uint64_t next_random(std::uint64_t& state);

}  // namespace oomless::measure
