#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "diagnose/input/log_text.h"
#include "diagnose/signatures/fact.h"
#include "diagnose/signatures/keyword_matcher.h"

namespace oomless::diagnose {

struct KnownSignature {
  const engine::Diagnostics* program;  ///< Null for the system's.
  LogSignature signature;
};

/// The lines of the kernel, of container runtimes and schedulers, and of no program in particular.
[[nodiscard]] std::vector<LogSignature> system_signatures();

/// Those of `all_programs()`, and then the system's.
[[nodiscard]] std::span<const KnownSignature> all_signatures();

/// It has one keyword for each signature, in their order.
[[nodiscard]] const KeywordMatcher& keyword_matcher();

/// In the order of the text.
[[nodiscard]] std::vector<Fact> match_signatures(const LogText& text);

}  // namespace oomless::diagnose
