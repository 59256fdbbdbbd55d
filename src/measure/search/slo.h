#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "measure/envelope/envelope.h"

namespace oomless::measure {

/// What 95 requests in 100 have to meet.
struct Slo {
  std::optional<Duration> first_token;
  std::optional<Duration> latency;
  std::optional<double> token_rate;

  [[nodiscard]] std::string words() const;

  /// How `cell` falls short of it. Empty where it does not.
  [[nodiscard]] std::string shortfall(const envelope::Cell& cell) const;
};

/// `ttft=2s,latency=30s,rate=20`.
[[nodiscard]] Result<Slo> parse_slo(std::string_view text);

}  // namespace oomless::measure
