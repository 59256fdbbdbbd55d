#pragma once

#include <algorithm>
#include <map>

#include "model/store.h"

namespace oomless {

/// A disk that is a map from paths to texts.
struct MemoryFiles final : model::FileSystem {
  Environment variables;
  std::map<std::string, std::string> texts;

  const Environment& environment() const override { return variables; }
  Type type_of(const std::string& path) const override {
    if (texts.contains(path)) return Type::file;
    return list(path, 9).empty() ? Type::absent : Type::folder;
  }
  Bytes size_of(const std::string& path) const override {
    return {read_text(path).value_or("").size()};
  }
  Result<std::string> read_text(const std::string& path) const override {
    if (!texts.contains(path)) return fail("{}: no such file", path);
    return texts.at(path);
  }
  std::vector<std::string> list(const std::string& folder, int depth) const override {
    std::vector<std::string> paths;
    for (const auto& [path, text] : texts) {
      if (!path.starts_with(folder + "/")) continue;
      const std::string inside = path.substr(folder.size() + 1);
      if (std::ranges::count(inside, '/') <= depth) paths.push_back(inside);
    }
    return paths;
  }
};

}  // namespace oomless
