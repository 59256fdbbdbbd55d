#pragma once

// The reverse question: which GPUs and settings carry a load?

#include <array>
#include <vector>

#include "plan/suggestions.h"

namespace oomless::plan {

/// The GPUs of one machine that a model is usually split over.
inline constexpr std::array<std::size_t, 4> gpu_counts{1, 2, 4, 8};

struct Choice {
  engine::Gpu gpu;
  std::size_t count = 1;
  Suggestion settings;  ///< It costs nothing where `command` fits as it is.
  Tokens kv_tokens;
  Bytes host_peak;
};

/// For each kind of GPU that is commonly rented or owned, from the smallest: the fewest on which
/// `command` fits as it is, and before that any fewer on which it fits with other settings.
[[nodiscard]] Result<std::vector<Choice>> choose_gpus(const engine::Command& command,
                                                      model::Library& library);

}  // namespace oomless::plan
