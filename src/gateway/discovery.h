#pragma once

#include <string>
#include <vector>

#include "gateway/backend.h"

namespace oomless::gateway {

/// What an engine has been found to be and to hold.
struct Discovery {
  engine::Kind kind = engine::Kind::generic;
  Terms terms;
  Tokens own_window;  ///< Zero where it reports none.
  std::string model;
  bool has_metrics = false;
  std::vector<std::string> assumptions;
  std::string staleness;  ///< How the engine differs from the envelope's.
};

/// Why nothing was found.
struct Setback {
  std::string_view state;
  std::string advice;  ///< Not empty where waiting will not help.
};

/// Asks an engine what it is, unless the options say so, and what it holds.
net::Task<tl::expected<Discovery, Setback>> discover(const Options& options,
                                                     net::Upstream& upstream, net::Waiter& waiter);

}  // namespace oomless::gateway
