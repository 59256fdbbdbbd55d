#pragma once

// The third seam: a form that launches are written in. A form is a file or a folder here that
// implements this class and an `Origin`, and a line in registry.cpp.

#include <string>
#include <string_view>
#include <vector>

#include "launch/launch.h"

namespace oomless::launch {

struct Input {
  std::string name;  ///< The file's path, or `-`.
  std::string text;
  std::string model;  ///< It stands in for each command's own, unless it is empty.

  /// What to take the likeliest command for, if none is recognised as an engine's.
  const engine::Engine* engine = nullptr;
};

/// Pure: it runs nothing, and reads no file but the text that it is given.
class LaunchSource {
 public:
  LaunchSource() = default;
  LaunchSource(const LaunchSource&) = delete;
  LaunchSource& operator=(const LaunchSource&) = delete;
  virtual ~LaunchSource() = default;

  /// Whether the input is meant to be in this form, even if it has faults.
  [[nodiscard]] virtual bool recognises(const Input& input) const = 0;

  /// At least one launch, with those of one origin next to each other. An error starts with the
  /// line where it has one.
  [[nodiscard]] virtual Result<std::vector<Launch>> read(const Input& input) const = 0;
};

/// Reads a file with the first source of registry.cpp that recognises it.
[[nodiscard]] Result<std::vector<Launch>> read_launches(const Input& input);

}  // namespace oomless::launch
