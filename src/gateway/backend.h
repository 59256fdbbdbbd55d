#pragma once

#include <deque>
#include <list>
#include <map>
#include <string>
#include <string_view>

#include "admission/scheduler.h"
#include "engine/activity.h"
#include "gateway/allowance.h"
#include "gateway/terms.h"
#include "platform/net/upstream.h"

namespace oomless::gateway {

class Exchange;

/// One engine, with its own budget and its own queue.
struct Backend {
  Backend(const Options& options, const net::Url& url)
      : upstream(url, options.upstream_key),
        scheduler(options.limits.queue),
        kind(options.engine.value_or(engine::Kind::generic)),
        is_new(!options.command.empty()) {}

  /// Whether a prompt that opens so has come here lately. With `remember`, it now has.
  [[nodiscard]] bool has_seen(std::string_view opening, bool remember);

  /// Whether it has just answered several requests in a row with 500.
  [[nodiscard]] bool is_failing() const;

  /// For an engine that has been ready.
  [[nodiscard]] double share_of_pool(Tokens tokens) const;

  net::Upstream upstream;
  admission::Scheduler scheduler;
  engine::Kind kind;
  Terms terms;  ///< Those of the engine when it was last ready.
  bool has_metrics = false;
  std::string staleness;
  engine::Activity activity;  ///< By its own metrics, lately.

  std::string_view state = "the engine is starting";
  bool is_new;             ///< The gateway started it, and it has not yet been ready.
  bool was_ready = false;  ///< Ever, over all its restarts.
  std::optional<Instant> hung_since;
  std::uint32_t failures = 0;  ///< Answers of 500, since the last good one.
  Instant last_failure;

  std::list<Exchange*> visitors;  ///< The requests that have been sent its way.

  /// Counting takes one of the engine's threads, and many times the prompt's size in memory.
  Allowance small_counts{4};
  Allowance large_counts{1};

  /// The context that Ollama gives each model, as it was lately.
  struct Context {
    Tokens size;
    Instant seen;
  };
  std::map<std::string, Context, std::less<>> contexts;

  std::deque<std::size_t> openings;  ///< Hashes, the newest last.
};

}  // namespace oomless::gateway
