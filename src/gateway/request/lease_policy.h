#pragma once

#include <optional>

#include "admission/forecast.h"
#include "gateway/upstream/effective_limits.h"
#include "protocol/request.h"

namespace oomless::gateway {

/// How an answer goes on after the engine has stopped it at the end of its lease.
enum class Continuation {
  resume,   ///< Its text so far becomes the end of its prompt.
  replay,   ///< It is written again with the same seed, and checked against what its client has.
  restart,  ///< It is written again, since its client has had none of it.
};

/// The ways to go on that are open to one request.
struct LeasePolicy {
  bool can_resume = false;
  bool can_replay = false;
  bool can_restart = false;
  bool resumes_exactly = false;

  /// The one that changes the answer least, and then the cheapest. Empty where none is left.
  [[nodiscard]] std::optional<Continuation> best() const;

  /// A resumed answer costs next to nothing. Any other is written twice, or may even fail, and so
  /// starts with a lease that few answers outgrow.
  void size_first_lease(admission::Demand& demand, const admission::OutputLengths& outputs,
                        Tokens pool) const;
};

/// For a request with one answer. `is_assembled`: its whole reply is built from a stream.
[[nodiscard]] LeasePolicy lease_policy(const engine::Resumption& engine,
                                       const protocol::Request& request, bool is_assembled);

/// Whether the request samples at random, and can be given a seed so that it could be repeated.
[[nodiscard]] bool takes_seed(const engine::Resumption& engine, const protocol::Request& request);

}  // namespace oomless::gateway
