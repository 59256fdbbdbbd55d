#include "engine/engine.h"

#include "engine/sglang/diagnostics.h"
#include "engine/sglang/protocol.h"

namespace oomless::engine::sglang {
namespace {

class Named final : public Engine {
 public:
  std::string_view name() const override { return "sglang"; }
  const EngineProtocol& protocol() const override { return sglang::protocol(); }
  const Diagnostics& diagnostics() const override { return sglang::diagnostics(); }
};

}  // namespace

const Engine& instance() {
  static const Named one;
  return one;
}

}  // namespace oomless::engine::sglang
