#pragma once

#include <optional>
#include <string>

#include "engine/protocol/activity.h"
#include "measure/envelope/envelope.h"
#include "measure/load/prompts.h"
#include "platform/net/upstream.h"

namespace oomless::measure {

/// A server, and how to speak to it.
struct Target {
  Target(net::Url url, std::string key) : upstream(std::move(url), std::move(key)) {}

  net::Upstream upstream;
  std::string model;
  std::optional<engine::ActivitySource> activity;  ///< Absent if it does not report its load.
  bool has_chat = true;
  bool takes_ignore_eos = true;
  TokenCalibration calibration;

  [[nodiscard]] std::string_view route() const {
    return has_chat ? "/v1/chat/completions" : "/v1/completions";
  }

  /// Asks what it is and holds, and fills in what `setup` does not yet say. A `model` that is
  /// already set stays.
  [[nodiscard]] Result<> identify(envelope::Setup& setup);

  [[nodiscard]] engine::Activity ask_activity();
};

}  // namespace oomless::measure
