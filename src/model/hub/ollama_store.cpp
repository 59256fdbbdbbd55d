#include "model/hub/ollama_store.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"
#include "platform/host/files.h"

namespace oomless::hub {
namespace {

using engine::Location;

constexpr std::string_view registry = "registry.ollama.ai/";
constexpr std::string_view official = "library/";
constexpr std::string_view service_store = "/usr/share/ollama/.ollama/models";

/// Manifests are at `HOST/OWNER/MODEL/TAG`.
std::vector<std::string> manifests_in(const std::string& root) {
  std::vector<std::string> paths;
  for (auto& [path, size] : host::list_files(root + "/manifests", /*depth=*/3)) {
    if (std::ranges::count(path, '/') == 3) paths.push_back(std::move(path));
  }
  return paths;
}

std::string short_name(std::string_view name) {
  for (const std::string_view usual : {registry, official}) {
    if (name.starts_with(usual)) name.remove_prefix(usual.size());
  }
  return std::string(name);
}

std::string name_of_manifest(std::string path) {
  path[path.rfind('/')] = ':';
  return short_name(path);
}

}  // namespace

OllamaStore::OllamaStore(const engine::Environment& environment) {
  const auto given = environment.find("OLLAMA_MODELS");
  if (given != environment.end() && !given->second.empty()) {
    root_ = given->second;
    return;
  }
  const auto home = environment.find("HOME");
  root_ = (home == environment.end() ? "" : home->second) + "/.ollama/models";
  if (manifests_in(root_).empty() && !manifests_in(std::string(service_store)).empty())
    root_ = service_store;
}

Result<engine::StoredModel> OllamaStore::read_manifest(const std::string& path) const {
  const std::string file = fmt::format("{}/manifests/{}", root_, path);
  const std::string text = TRY(host::read_text(file));
  TRY(at(printable(file), json::validate(text)));
  engine::StoredModel stored{name_of_manifest(path)};
  for (json::Items layer(json::member(text, "layers")); layer.next();) {
    const std::string type = json::to_text(json::member(layer.value(), "mediaType"));
    std::string blob(base_name(json::to_text(json::member(layer.value(), "digest"))));
    std::ranges::replace(blob, ':', '-');
    const Location location{Location::Kind::path, fmt::format("{}/blobs/{}", root_, blob)};
    if (type.ends_with(".model")) stored.weights = location;
    if (type.ends_with(".projector")) stored.projector = location;
    if (type.ends_with(".adapter")) stored.adapters.push_back(location);
    if (type.ends_with(".params")) {
      stored.parameters = TRY(host::read_text(location.name));
      TRY(at(printable(location.name), json::validate(stored.parameters)));
    }
  }
  if (stored.weights.name.empty()) {
    return fail("{} has no GGUF weights on this machine: it may be a cloud model",
                printable(stored.name));
  }
  return stored;
}

Result<engine::StoredModel> OllamaStore::find(const std::string& name) const {
  const std::string wanted = short_name(name) + (contains(base_name(name), ":") ? "" : ":latest");
  for (const std::string& path : manifests_in(root_)) {
    if (equal_ignoring_case(name_of_manifest(path), wanted)) return read_manifest(path);
  }
  if (name.starts_with("hf.co/") || name.starts_with("huggingface.co/")) {
    const std::string_view whole = std::string_view(name).substr(name.find('/') + 1);
    const std::string_view repository =
        whole.ends_with(":latest") ? whole.substr(0, whole.rfind(':')) : whole;
    return engine::StoredModel{name, {Location::Kind::hub, std::string(repository)}};
  }
  const std::vector<std::string> others = names();
  return fail(
      "{} is not in Ollama's store at {}, which has {}. Pull it first, or set OLLAMA_MODELS",
      in_quotes(name), printable(root_),
      others.empty() ? "no model" : printable(join(others, ", ")));
}

std::vector<std::string> OllamaStore::names() const {
  std::vector<std::pair<std::uint64_t, std::string>> sized;
  for (const std::string& path : manifests_in(root_)) {
    const Result<engine::StoredModel> stored = read_manifest(path);
    if (!stored) continue;
    const auto weights = host::open_file(stored->weights.name);
    sized.emplace_back(weights ? (*weights)->size() : 0, stored->name);
  }
  std::ranges::sort(sized, std::greater<>());
  std::vector<std::string> names;
  names.reserve(sized.size());
  for (auto& [size, name] : sized) names.push_back(std::move(name));
  return names;
}

}  // namespace oomless::hub
