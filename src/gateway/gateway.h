#pragma once

#include <deque>
#include <span>

#include "gateway/backend.h"
#include "gateway/exchange.h"
#include "gateway/metrics.h"
#include "gateway/recorder.h"
#include "gateway/replays.h"
#include "gateway/traffic.h"
#include "watch/monitor.h"

namespace oomless::gateway {

/// What the gateway's tasks share.
struct Gateway {
  explicit Gateway(Options given);

  [[nodiscard]] bool is_ready() const;
  [[nodiscard]] Refused not_ready() const;
  [[nodiscard]] std::chrono::seconds retry_after() const;

  /// What the monitor sees, with the ledger's figures for an engine that has none of its own.
  [[nodiscard]] watch::Snapshot snapshot() const;

  /// The ready engine with the least load, or one without a queue that has seen the prompt's
  /// `opening`. Null if all that are ready have been `tried`.
  [[nodiscard]] Backend* choose(std::string_view opening, std::span<Backend* const> tried);

  const Options options;
  std::deque<Backend> backends;
  Holdings holdings;
  Metrics metrics;
  Replays replays;
  Traffic traffic;
  Recorder recorder;
  watch::Monitor monitor;

  std::optional<int> engine_pid;
  std::optional<Bytes> memory_in_use;
  bool memory_is_short = false;

  bool draining = false;
  bool stopping = false;
  std::string id_prefix;  ///< It keeps the ids of one run apart from another's.
  std::uint64_t requests_seen = 0;
  std::uint64_t requests_in_flight = 0;
  Result<> outcome;  ///< Why the gateway stops, where it was not asked to.
};

}  // namespace oomless::gateway
