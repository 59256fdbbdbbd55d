#pragma once

#include "base/text.h"
#include "launch/container.h"
#include "model/library.h"

namespace oomless::plan {

/// Models from `outer`, and the small files that a command names from the container's own files.
/// A file of the same name on this machine is another file, and is never read.
class ContainerLibrary final : public model::Library {
 public:
  ContainerLibrary(const launch::Container& container, model::Library& outer)
      : container_(container), outer_(outer) {}

  Result<std::string> text(const std::string& path) override {
    const auto found = container_.files.find(path);
    if (found != container_.files.end()) return found->second;
    return fail("{}: {}", printable(path), container_.why_file_is_missing);
  }

  Result<const model::GgufModel*> model(const model::Location& location,
                                        const std::vector<std::string>& overrides) override {
    return with_hint(outer_.model(location, overrides));
  }
  Result<const model::Checkpoint*> checkpoint(const model::CheckpointName& name) override {
    return with_hint(outer_.checkpoint(name));
  }
  Result<model::StoredModel> stored_model(const model::ModelStore& store,
                                          const std::string& name) override {
    return with_hint(outer_.stored_model(store, name));
  }
  Result<const model::Gguf*> companion(const model::Location& location) override {
    return outer_.companion(location);
  }
  std::optional<model::Location> projector_of(const model::Location& location) override {
    return outer_.projector_of(location);
  }
  std::vector<model::Location> smaller_than(const model::Location& location) override {
    return outer_.smaller_than(location);
  }
  std::vector<std::string> stored_names(const model::ModelStore& store) override {
    return outer_.stored_names(store);
  }

 private:
  template <class T>
  static Result<T> with_hint(Result<T> found) {
    if (found) return found;
    return fail("{} (--model names a model that stands in for the container's)",
                found.error().message);
  }

  const launch::Container& container_;
  model::Library& outer_;
};

}  // namespace oomless::plan
