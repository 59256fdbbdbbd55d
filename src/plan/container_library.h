#pragma once

#include "base/text.h"
#include "engine/library.h"
#include "launch/kubernetes/container.h"

namespace oomless::plan {

/// Models from `outer`, and the small files that a command names from the container's ConfigMaps.
/// A file of the same name on this machine is another file, and is never read.
class ContainerLibrary final : public engine::Library {
 public:
  ContainerLibrary(const kube::Container& container, engine::Library& outer)
      : container_(container), outer_(outer) {}

  Result<std::string> text(const std::string& path) override {
    const auto found = container_.files.find(path);
    if (found != container_.files.end()) return found->second;
    return fail("{}: no ConfigMap in the input is mounted there", printable(path));
  }

  Result<const model::GgufModel*> model(const engine::Location& location,
                                        const std::vector<std::string>& overrides) override {
    return with_hint(outer_.model(location, overrides));
  }
  Result<const model::Checkpoint*> checkpoint(const engine::CheckpointName& name) override {
    return with_hint(outer_.checkpoint(name));
  }
  Result<engine::StoredModel> stored_model(const std::string& name) override {
    return with_hint(outer_.stored_model(name));
  }
  Result<const model::Gguf*> companion(const engine::Location& location) override {
    return outer_.companion(location);
  }
  std::optional<engine::Location> projector_of(const engine::Location& location) override {
    return outer_.projector_of(location);
  }
  std::vector<engine::Location> smaller_than(const engine::Location& location) override {
    return outer_.smaller_than(location);
  }
  std::vector<std::string> stored_names() override { return outer_.stored_names(); }

 private:
  template <class T>
  static Result<T> with_hint(Result<T> found) {
    if (found) return found;
    return fail("{} (--model names a model that stands in for the container's)",
                found.error().message);
  }

  const kube::Container& container_;
  engine::Library& outer_;
};

}  // namespace oomless::plan
