#include "engine/engine.h"

#include "engine/transformers/diagnostics.h"
#include "engine/transformers/protocol.h"

namespace oomless::engine::transformers {
namespace {

class Named final : public Engine {
 public:
  std::string_view name() const override { return "transformers"; }
  const EngineProtocol& protocol() const override { return transformers::protocol(); }
  const Diagnostics& diagnostics() const override { return transformers::diagnostics(); }
};

}  // namespace

const Engine& instance() {
  static const Named one;
  return one;
}

}  // namespace oomless::engine::transformers
