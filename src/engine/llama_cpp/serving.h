#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "engine/llama_cpp/arguments.h"
#include "engine/protocol.h"

namespace oomless::engine::llama_cpp {

[[nodiscard]] Result<ServingConfig> serving_config(const Arguments& arguments);

/// What `GET /props` reports.
struct Properties {
  Tokens window;
  std::uint32_t slots = 0;
  bool has_metrics = false;
  bool may_reason = false;
  bool prefills_grammars = false;  ///< It runs a grammar over the start of an answer.
  bool has_seed = false;
};

/// Empty unless `body` is the reply of a llama-server that has one model.
[[nodiscard]] std::optional<Properties> read_properties(std::string_view body);

/// `reported` has a window and slots. `EngineProtocol` describes these two.
[[nodiscard]] ServingCapacity serving_capacity(const Reported& reported,
                                               const ServingConfig& config,
                                               const LimitOverrides& overrides);
[[nodiscard]] std::vector<std::string> serving_assumptions(const Reported& reported,
                                                           const ServingConfig& config,
                                                           const LimitOverrides& overrides,
                                                           const ServingCapacity& in_force);

}  // namespace oomless::engine::llama_cpp
