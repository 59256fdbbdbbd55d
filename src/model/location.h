#pragma once

#include <compare>
#include <string>

namespace oomless::model {

/// Where a GGUF is.
struct Location {
  enum class Kind { path, url, hub };

  Kind kind = Kind::path;
  std::string name;  ///< For the Hub, `owner/repository`, perhaps with `:quantization`.
  std::string file;  ///< For the Hub: the file to take, in place of the quantization's.

  auto operator<=>(const Location&) const = default;
};

/// Where a model in the Hugging Face layout is.
struct CheckpointName {
  std::string name;  ///< A folder, a config.json, a repository, or a built-in shape.
  std::string revision;
  std::string overrides;  ///< JSON to merge into its config, or empty.

  auto operator<=>(const CheckpointName&) const = default;
};

}  // namespace oomless::model
