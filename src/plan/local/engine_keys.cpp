#include "plan/local/engine_keys.h"

#include <cstdlib>

#include "platform/host/files.h"

namespace oomless::plan {
namespace {

std::string csv_field(const std::string& text) {
  if (text.find_first_of(",\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

Result<std::vector<std::string>> adopt_keys(const engine::ListenConfig& listener) {
  std::vector<std::string> keys = listener.keys;
  for (const std::string& path : listener.key_files) {
    for (const host::KeyLine& line : TRY(host::read_keys(path))) {
      keys.push_back(line.with_comment);
      if (line.key != line.with_comment) keys.push_back(line.key);
    }
  }
  // The engine would take a BOM or a CR for part of the key, and no header can carry those.
  if (listener.keys.empty() && !keys.empty() && !listener.key_variable.empty()) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no engine runs, so there is no other thread.
    setenv(std::string(listener.key_variable).c_str(), csv_field(keys.front()).c_str(), 1);
  }
  return keys;
}

}  // namespace oomless::plan
