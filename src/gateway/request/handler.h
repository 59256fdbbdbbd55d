#pragma once

#include <optional>
#include <span>

#include "gateway/request/generation.h"

namespace oomless::gateway {

/// Serves one parsed request on one engine: counts its tokens, works out its cost, waits for
/// admission, and has its answer generated.
class RequestHandler {
 public:
  RequestHandler(const RequestContext& context, const protocol::Request& request)
      : context_(context), request_(request) {}

  net::Task<HttpResult<>> run();

 private:
  [[nodiscard]] HttpResult<> set_cost(std::span<const PromptSize> sizes);
  [[nodiscard]] HttpResult<> finish(const PromptSize& counted);

  const RequestContext& context_;
  Backend& backend_ = context_.backend;
  Exchange& exchange_ = context_.exchange;
  const protocol::Request& request_;
  std::optional<admission::Ticket> ticket_;
  std::optional<Generation> generation_;
};

}  // namespace oomless::gateway
