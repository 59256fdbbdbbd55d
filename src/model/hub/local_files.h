#pragma once

#include "model/store.h"

namespace oomless::hub {

/// This machine's disk.
class LocalFiles final : public model::FileSystem {
 public:
  explicit LocalFiles(Environment environment) : environment_(std::move(environment)) {}

  const Environment& environment() const override { return environment_; }
  Type type_of(const std::string& path) const override;
  Bytes size_of(const std::string& path) const override;
  Result<std::string> read_text(const std::string& path) const override;
  std::vector<std::string> list(const std::string& folder, int depth) const override;

 private:
  Environment environment_;
};

}  // namespace oomless::hub
