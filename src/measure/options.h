#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/command.h"
#include "engine/diagnostics/post_mortem.h"
#include "measure/load/quality.h"
#include "measure/search/search.h"
#include "measure/search/slo.h"
#include "platform/net/address.h"

namespace oomless::measure {

/// What to measure, and with which load.
struct Options {
  net::Url url;
  std::string key;
  std::string model;
  std::optional<engine::Command> command;  ///< The engine to run, at `url`.
  std::string engine_log;
  engine::PostMortemFactory post_mortem;  ///< Required with `command`.
  std::optional<int> pid;                 ///< Of one that is already running.

  Grid grid;
  std::optional<std::uint64_t> requests;  ///< In each cell.
  Tokens shared_prefix;
  std::vector<Request> schedule;
  std::vector<Question> questions;
  std::string questions_digest;
  std::optional<Duration> soak;
  bool overlap = false;
  Slo slo;
  std::uint64_t seed = 0;

  Duration max_duration = std::chrono::minutes(10);
  Duration timeout = std::chrono::minutes(5);
  Duration start_timeout = std::chrono::minutes(30);
};

}  // namespace oomless::measure
