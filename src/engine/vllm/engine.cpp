#include "engine/engine.h"

#include "engine/vllm/diagnostics.h"
#include "engine/vllm/protocol.h"

namespace oomless::engine::vllm {
namespace {

class Named final : public Engine {
 public:
  std::string_view name() const override { return "vllm"; }
  const EngineProtocol& protocol() const override { return vllm::protocol(); }
  const Diagnostics& diagnostics() const override { return vllm::diagnostics(); }
};

}  // namespace

const Engine& instance() {
  static const Named one;
  return one;
}

}  // namespace oomless::engine::vllm
