#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gateway/upstream/effective_limits.h"
#include "platform/net/upstream.h"

namespace oomless::gateway {

/// What an engine has been found to be and to hold.
struct Discovery {
  const engine::Engine* engine = nullptr;
  EffectiveLimits limits;
  Tokens reported_window;  ///< Zero where it reports none.
  std::string model;       ///< As `engine::Reported` has it.
  bool has_metrics = false;
  std::vector<std::string> assumptions;
  std::string staleness;  ///< How the engine differs from the envelope's.
};

struct DiscoveryError {
  std::string_view state;
  std::string advice;  ///< Not empty where waiting will not help.
};

template <class T = Discovery>
using Discovered = tl::expected<T, DiscoveryError>;

/// The pure part of `discover`, but for `staleness`. `url` names the server in advice.
[[nodiscard]] Discovered<> examine_server(const ModelOptions& options, const net::Url& url,
                                          engine::ServerReplies& server);

/// Asks an engine what it is, unless the options say so, and what it holds.
net::Task<Discovered<>> discover(const ModelOptions& options, net::Upstream& upstream,
                                 net::Waiter& waiter);

}  // namespace oomless::gateway
