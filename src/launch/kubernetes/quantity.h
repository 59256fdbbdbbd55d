#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/units.h"

namespace oomless::launch::kube {

/// Reads `16Gi`, `1.5G`, `1e9` or `500m` by Kubernetes' rules: a fraction is rounded up, and `m`
/// is a thousandth, so that `128m` of memory is one byte.
[[nodiscard]] Result<std::uint64_t> parse_quantity(std::string_view text);

/// Rounded up to whole MiB, and spelled as the API server would store it: `1536Mi`, `2Gi`.
[[nodiscard]] std::string format_quantity(Bytes size);

}  // namespace oomless::launch::kube

namespace oomless {
namespace kube = launch::kube;
}  // namespace oomless
