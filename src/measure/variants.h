#pragma once

// `measure --vary`: a run for each value of a setting, each compared with the first.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "measure/compare/compare.h"
#include "measure/run.h"

namespace oomless::measure {

/// One change, which may take several flags, and the values to try.
struct Variation {
  std::vector<std::string> names;
  std::vector<std::string> values;
};

struct VariantCallbacks {
  RunCallbacks run;
  std::function<void(std::string_view)> notify;

  /// For comparison.md. It is given the first value and the compared one.
  std::function<report::Document(const compare::Comparison&, const std::string&,
                                 const std::string&)>
      render;
  std::function<void(const compare::Comparison&, const report::Document&)> compared;
};

/// Each run gets a sub-folder of `output.folder`. Only the first run has to succeed. Returns false
/// if it was interrupted, and then nothing is compared.
[[nodiscard]] Result<bool> run_variants(const Options& options, const Variation& variation,
                                        const Output& output, const VariantCallbacks& callbacks);

}  // namespace oomless::measure
