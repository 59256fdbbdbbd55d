#pragma once

#include <map>

#include "engine/library.h"
#include "model/hub/hugging_face.h"
#include "model/hub/ollama_store.h"

namespace oomless::hub {

/// Models on disk, at URLs, on the Hub and in Ollama's store, as a command's environment finds
/// them.
class Library final : public engine::Library {
 public:
  explicit Library(const engine::Command& command);

  Result<const model::GgufModel*> model(const engine::Location& location,
                                        const std::vector<std::string>& overrides) override;
  Result<const model::Checkpoint*> checkpoint(const engine::CheckpointName& name) override;
  Result<std::string> text(const std::string& path) override;
  Result<const model::Gguf*> companion(const engine::Location& location) override;
  std::optional<engine::Location> projector_of(const engine::Location& location) override;
  std::vector<engine::Location> smaller_than(const engine::Location& location) override;
  Result<engine::StoredModel> stored_model(const std::string& name) override;
  std::vector<std::string> stored_names() override;

 private:
  /// For the Hub: with the file chosen, and no quantization in the name.
  [[nodiscard]] Result<engine::Location> pinned(const engine::Location& location);
  [[nodiscard]] Result<model::Gguf> read(const engine::Location& location);

  engine::Environment environment_;
  HuggingFace hub_;
  std::map<std::pair<engine::Location, std::vector<std::string>>, Result<model::GgufModel>> models_;
  std::map<engine::CheckpointName, Result<model::Checkpoint>> checkpoints_;
  std::map<std::string, Result<std::string>> texts_;
  std::map<engine::Location, Result<model::Gguf>> companions_;
  std::map<std::string, Result<engine::StoredModel>> stored_;
  std::optional<std::vector<std::string>> stored_names_;
};

}  // namespace oomless::hub
