#include "engine/torch/protocol.h"

#include "base/json_text.h"
#include "base/text.h"
#include "protocol/anthropic.h"

namespace oomless::engine::torch {
namespace {

std::string_view first_served_model(ServerReplies& server) {
  json::Items models(json::member(trim(server.get("/v1/models")), "data"));
  return models.next() ? models.value() : "";
}

}  // namespace

std::optional<Tokens> to_tokens(std::string_view value) {
  const std::optional<std::uint64_t> count = json::to_count(value);
  return count ? std::optional(Tokens{*count}) : std::nullopt;
}

bool PagedServerProtocol::recognises(ServerReplies& server) const {
  return json::to_text(json::member(first_served_model(server), "owned_by")) == owner_;
}

std::optional<Reported> PagedServerProtocol::read_capacity(ServerReplies& server) const {
  const std::string_view model = first_served_model(server);
  return Reported{.window = to_tokens(json::member(model, "max_model_len")),
                  .model = std::string(json::member(model, "id"))};
}

std::optional<TokenCounting> PagedServerProtocol::token_counting(
    const protocol::Request& request) const {
  namespace anthropic = protocol::anthropic;
  if (!request.endpoint->is_tokenizable || request.prompts.size() > 1 || request.media > 0)
    return std::nullopt;
  if (request.is_for(anthropic::messages))
    return TokenCounting{.route = anthropic::count_route, .field = anthropic::count_field};
  return TokenCounting{.route = "/tokenize", .field = "count"};
}

}  // namespace oomless::engine::torch
