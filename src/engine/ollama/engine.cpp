#include "engine/engine.h"

#include "engine/ollama/diagnostics.h"
#include "engine/ollama/protocol.h"

namespace oomless::engine::ollama {
namespace {

class Named final : public Engine {
 public:
  std::string_view name() const override { return "ollama"; }
  const EngineProtocol& protocol() const override { return ollama::protocol(); }
  const Diagnostics& diagnostics() const override { return ollama::diagnostics(); }
};

}  // namespace

const Engine& instance() {
  static const Named one;
  return one;
}

}  // namespace oomless::engine::ollama
