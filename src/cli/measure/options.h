#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/verb.h"
#include "measure/search/session.h"
#include "plan/launch_plan.h"

namespace oomless::cli {

struct MeasureOptions {
  /// One change, which may take several flags, and the values to try.
  struct Variation {
    std::vector<std::string> names;
    std::vector<std::string> values;
  };

  measure::Options run;
  std::optional<net::Url> url;
  std::optional<engine::Kind> engine;
  std::string out = "envelope";
  std::optional<std::string> trace;
  std::optional<double> speed;
  std::optional<double> rate;
  std::optional<std::string> quality;
  std::optional<std::uint32_t> seed;
  std::optional<Variation> vary;
  plan::Margin margin;
  bool resume = false;
  bool yes = false;
  bool json = false;

  /// They write into this object.
  [[nodiscard]] std::vector<Option> options();

  /// Checks them against each other, and reads their files.
  [[nodiscard]] Result<measure::Options> resolve(const Invocation& invocation) const;
};

/// What shapes a run's cells, as options.
[[nodiscard]] std::string describe_load(const measure::Options& options);

}  // namespace oomless::cli
