#include "engine/engine.h"

#include "engine/llama_cpp/diagnostics.h"
#include "engine/llama_cpp/protocol.h"

namespace oomless::engine::llama_cpp {
namespace {

class Named final : public Engine {
 public:
  std::string_view name() const override { return "llama.cpp"; }
  const EngineProtocol& protocol() const override { return llama_cpp::protocol(); }
  const Diagnostics& diagnostics() const override { return llama_cpp::diagnostics(); }
};

}  // namespace

const Engine& instance() {
  static const Named one;
  return one;
}

}  // namespace oomless::engine::llama_cpp
