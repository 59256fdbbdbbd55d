#pragma once

#include <optional>
#include <span>
#include <string>

#include "gateway/request/context.h"
#include "gateway/request/token_cost.h"
#include "gateway/upstream/response_writer.h"

namespace oomless::gateway {

/// Serves one parsed request on one engine: counts its tokens, works out its cost, waits for
/// admission, and sends it upstream.
///
/// A request that may generate far more than it is likely to reserves a lease, less than its whole
/// need, and the engine is told to stop there. The answer is then resumed from its text. A whole
/// reply that cannot be resumed is tried with a low limit first, and begun again if it reaches
/// that, since its client has seen none of it.
class RequestHandler {
 public:
  RequestHandler(const RequestContext& context, const protocol::Request& request)
      : context_(context), request_(request) {}

  net::Task<HttpResult<>> run();

 private:
  [[nodiscard]] HttpResult<> set_cost(std::span<const PromptSize> sizes);
  void choose_growth();

  /// Picks one of the three below. It is no coroutine, since each `co_await` of `run` takes room
  /// in a frame that lasts as long as the stream.
  net::Task<HttpResult<>> generate(const admission::Demand& demand);

  /// With `may_go_on`, the client's body is kept for another request to the engine.
  net::Task<HttpResult<>> send(const protocol::Request& request, std::optional<Tokens> limit,
                               bool may_go_on);
  net::Task<HttpResult<>> run_speculatively();
  net::Task<HttpResult<>> run_in_leases();
  net::Task<HttpResult<>> renew(const admission::Demand& rest, Tokens cells);
  [[nodiscard]] HttpResult<> finish();

  const RequestContext& context_;
  Backend& backend_ = context_.backend;
  Exchange& exchange_ = context_.exchange;
  const protocol::Request& request_;
  PromptSize counted_;  ///< The first prompt, as the client sent it.
  TokenCost cost_;
  bool is_single_ = request_.choices == 1 && request_.prompts.size() <= 1;
  std::optional<Tokens> speculative_limit_;  ///< Of a first try that can be begun again.
  ResponseWriter::Mode mode_;
  std::optional<admission::Ticket> ticket_;
  std::optional<ResponseWriter> response_;
};

}  // namespace oomless::gateway
