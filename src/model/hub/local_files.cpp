#include "model/hub/local_files.h"

#include <filesystem>

#include "platform/host/files.h"

namespace oomless::hub {

LocalFiles::Type LocalFiles::type_of(const std::string& path) const {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (!exists(status)) return Type::absent;
  return is_directory(status) ? Type::folder : Type::file;
}

Bytes LocalFiles::size_of(const std::string& path) const {
  const auto file = host::open_file(path);
  return Bytes{file ? (*file)->size() : 0};
}

Result<std::string> LocalFiles::read_text(const std::string& path) const {
  return host::read_text(path);
}

std::vector<std::string> LocalFiles::list(const std::string& folder, int depth) const {
  std::vector<std::string> paths;
  for (auto& [path, size] : host::list_files(folder, depth)) paths.push_back(std::move(path));
  return paths;
}

}  // namespace oomless::hub
