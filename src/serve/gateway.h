#pragma once

#include <deque>
#include <string_view>

#include "admission/scheduler.h"
#include "serve/allowance.h"
#include "serve/metrics.h"
#include "serve/options.h"
#include "serve/pricing.h"
#include "serve/upstream.h"

namespace oomless::serve {

/// What the gateway's tasks share.
struct Gateway {
  explicit Gateway(Options given)
      : options(std::move(given)),
        upstream(options.upstream, options.keys.empty() ? "" : options.keys.front()),
        scheduler(options.limits.queue),
        bodies(options.limits.queue_bytes.value) {}

  [[nodiscard]] Refused not_ready() const {
    return serve::not_ready(draining ? "it is shutting down" : engine_state);
  }

  const Options options;
  Upstream upstream;
  admission::Scheduler scheduler;
  Terms terms;  ///< Those of the engine when it was last ready.
  Metrics metrics;

  Allowance bodies;
  Allowance connections{max_connections};

  /// Counting takes one of the engine's threads, and many times the prompt's size in memory.
  Allowance small_counts{4};
  Allowance large_counts{1};

  /// Hashes of the openings of recent long prompts, newest last.
  std::deque<std::size_t> recent_openings;

  std::string_view engine_state = "the engine is starting";
  bool engine_has_metrics = false;
  bool engine_is_new = false;  ///< The gateway started it, and it has not yet been ready.
  bool draining = false;
  bool stopping = false;
  std::uint64_t requests_seen = 0;
  std::uint64_t requests_in_flight = 0;
  Result<> outcome;  ///< Why the gateway stops, where it was not asked to.
};

}  // namespace oomless::serve
