#pragma once

#include <string_view>

namespace oomless::engine {

class Diagnostics;
class EngineProtocol;

class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// As `--engine` and JSON spell it.
  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual const EngineProtocol& protocol() const = 0;
  [[nodiscard]] virtual const Diagnostics& diagnostics() const = 0;
};

}  // namespace oomless::engine
