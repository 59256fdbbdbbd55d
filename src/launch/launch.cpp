#include "launch/launch.h"

#include <fmt/core.h>

#include "base/text.h"

namespace oomless::launch {

std::string Origin::title() const { return kind + "/" + printable(name); }

std::string Launch::title() const {
  if (container_name.empty()) return origin->title();
  return fmt::format("{}, container {}", origin->title(), printable(container_name));
}

}  // namespace oomless::launch
