#pragma once

#include <string>
#include <vector>

#include "engine/command.h"
#include "engine/library.h"

namespace oomless::hub {

/// Ollama's folder of manifests and blobs. It is only read.
class OllamaStore {
 public:
  /// `OLLAMA_MODELS`, or else the user's store, or else the one of the system's service.
  explicit OllamaStore(const engine::Environment& environment);

  /// `name` is `[HOST/][OWNER/]MODEL[:TAG]`, in any case. One that starts with `hf.co/` and has not
  /// been pulled is found on the Hub.
  [[nodiscard]] Result<engine::StoredModel> find(const std::string& name) const;

  /// As `ollama list` spells them, the largest model first.
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  [[nodiscard]] Result<engine::StoredModel> read_manifest(const std::string& path) const;

  std::string root_;
};

}  // namespace oomless::hub
