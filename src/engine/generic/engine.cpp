#include "engine/engine.h"

#include "engine/generic/diagnostics.h"
#include "engine/generic/protocol.h"

namespace oomless::engine::generic {
namespace {

class Named final : public Engine {
 public:
  std::string_view name() const override { return "generic"; }
  const EngineProtocol& protocol() const override { return generic::protocol(); }
  const Diagnostics& diagnostics() const override { return generic::diagnostics(); }
};

}  // namespace

const Engine& instance() {
  static const Named one;
  return one;
}

}  // namespace oomless::engine::generic
