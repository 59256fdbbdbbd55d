#pragma once

#include <memory>
#include <optional>
#include <string>

#include "gateway/request/context.h"
#include "gateway/request/lease_policy.h"
#include "gateway/request/token_cost.h"
#include "gateway/upstream/response_writer.h"

namespace oomless::gateway {

/// Gets one admitted request its answer from the engine, in as many requests as that takes.
///
/// A request that may generate far more than it is likely to reserves a lease, less than its whole
/// need, and the engine is told to stop there. The answer then goes on as its `LeasePolicy` says.
class Generation {
 public:
  /// Completes the demand of `cost`, which `demand` then gives. `is_counted`: the prompt's size is
  /// known well.
  Generation(const RequestContext& context, const protocol::Request& request, const TokenCost& cost,
             bool is_counted);

  [[nodiscard]] const admission::Demand& demand() const { return cost_.demand; }
  [[nodiscard]] std::optional<Tokens>& limit() { return cost_.limit; }

  /// `ticket` has been admitted, and outlives this. The response is left to be finished.
  net::Task<HttpResult<>> run(admission::Ticket& ticket);
  [[nodiscard]] ResponseWriter& response() { return *response_; }

 private:
  /// The client's request with its answer so far.
  struct Resumed {
    std::string body;
    protocol::Request request;
  };

  void choose_growth();
  [[nodiscard]] bool is_last_lease() const;
  [[nodiscard]] bool was_cut(const HttpResult<>& result, Tokens lease) const;

  net::Task<HttpResult<>> run_until_complete();
  net::Task<HttpResult<>> send(bool may_go_on);
  net::Task<HttpResult<>> renew(Tokens cells);

  /// Each prepares the next request. `wasted` is the output that has to be written again.
  void start_over(Continuation how, Tokens wasted);
  net::Task<HttpResult<>> resume(Tokens lease);
  [[nodiscard]] HttpResult<> parse_resumed(const std::vector<json::Edit>& edits);

  const RequestContext& context_;
  const protocol::Request& request_;
  TokenCost cost_;                         ///< Of the request that is sent next.
  std::unique_ptr<TokenCost> first_cost_;  ///< Once that is no longer the client's.
  std::unique_ptr<Resumed> resumed_;
  LeasePolicy policy_;
  std::optional<std::uint32_t> seed_;
  ResponseWriter::Mode mode_;
  admission::Ticket* ticket_ = nullptr;
  std::optional<ResponseWriter> response_;
};

}  // namespace oomless::gateway
