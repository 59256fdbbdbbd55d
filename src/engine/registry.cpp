#include "engine/registry.h"

#include <array>

#include "engine/command.h"

// A line for each folder of src/engine that defines `instance()`.
#define OOMLESS_ENGINES(ENGINE) \
  ENGINE(llama_cpp)             \
  ENGINE(ollama)                \
  ENGINE(vllm)                  \
  ENGINE(sglang)                \
  ENGINE(transformers)          \
  ENGINE(generic)

namespace oomless::engine {

#define OOMLESS_DECLARE(folder) \
  namespace folder {            \
  const Engine& instance();     \
  }
OOMLESS_ENGINES(OOMLESS_DECLARE)

std::span<const Engine* const> all_engines() {
#define OOMLESS_ADDRESS(folder) &folder::instance(),
  static const std::array all{OOMLESS_ENGINES(OOMLESS_ADDRESS)};
  return all;
}

const Engine& generic_engine() { return generic::instance(); }

Result<const Engine*> find_engine(std::string_view name) {
  return all_engines()[static_cast<std::size_t>(TRY(parse_kind(name)))];
}

}  // namespace oomless::engine
