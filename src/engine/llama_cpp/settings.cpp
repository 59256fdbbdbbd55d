#include "engine/llama_cpp/settings.h"

namespace oomless::engine::llama_cpp {

Result<Settings> read_settings(const Arguments& arguments) {
  Settings settings;
  if (const auto context = TRY(arguments.integer("--ctx-size")); context > 0) {
    settings.context = Tokens{static_cast<std::uint64_t>(*context)};
  }
  if (TRY(arguments.integer("--parallel")) >= 0) {
    settings.unified = arguments.enabled("--kv-unified").value_or(false);
  }
  return settings;
}

}  // namespace oomless::engine::llama_cpp
