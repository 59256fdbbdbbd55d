#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/checkpoint/checkpoint.h"
#include "model/gguf/gguf_model.h"

namespace oomless::engine {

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

/// A model in Ollama's store.
struct StoredModel {
  std::string name;
  Location weights;
  std::optional<Location> projector;
  std::vector<Location> adapters;
  std::string parameters;  ///< JSON, or empty.
};

/// The files that a plan reads. What it returns lives as long as it does, and is read only once.
class Library {
 public:
  Library() = default;
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  virtual ~Library() = default;

  /// `overrides` replace metadata, each as `KEY=TYPE:VALUE`.
  [[nodiscard]] virtual Result<const model::GgufModel*> model(
      const Location& location, const std::vector<std::string>& overrides) = 0;

  [[nodiscard]] virtual Result<const model::Checkpoint*> checkpoint(const CheckpointName& name) = 0;

  /// A small file that a command names.
  [[nodiscard]] virtual Result<std::string> text(const std::string& path) = 0;

  /// A projector, an adapter or a control vector.
  [[nodiscard]] virtual Result<const model::Gguf*> companion(const Location& location) = 0;

  /// The projector that llama-server downloads along with a model from the Hub.
  [[nodiscard]] virtual std::optional<Location> projector_of(const Location& location) = 0;

  /// The smaller models in the same folder or repository, the largest first.
  [[nodiscard]] virtual std::vector<Location> smaller_than(const Location& location) = 0;

  [[nodiscard]] virtual Result<StoredModel> stored_model(const std::string& name) = 0;

  /// The names in Ollama's store, the largest model first.
  [[nodiscard]] virtual std::vector<std::string> stored_names() = 0;
};

}  // namespace oomless::engine
