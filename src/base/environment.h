#pragma once

#include <functional>
#include <map>
#include <string>

namespace oomless {

/// A process's variables, by name.
using Environment = std::map<std::string, std::string, std::less<>>;

}  // namespace oomless
