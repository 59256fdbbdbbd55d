#pragma once

#include "engine/protocol.h"

namespace oomless::engine::torch {

/// What the servers with a paged KV pool on PyTorch have in common: they name themselves and their
/// window in `/v1/models`, and count a whole request on `/tokenize`.
class PagedServerProtocol : public EngineProtocol {
 public:
  /// `owner` is its `owned_by` in `/v1/models`.
  PagedServerProtocol(std::string_view owner, const ProtocolTraits& traits,
                      const EngineRoutes& routes)
      : EngineProtocol(traits, {.completion_default = Tokens{16}}, routes), owner_(owner) {}

  [[nodiscard]] bool recognises(ServerReplies& server) const override;

  /// The window and the model alone.
  [[nodiscard]] std::optional<Reported> read_capacity(ServerReplies& server) const override;

  [[nodiscard]] std::optional<TokenCounting> token_counting(
      const protocol::Request& request) const override;

 private:
  std::string_view owner_;
};

/// A JSON number of tokens, where that is above zero.
[[nodiscard]] std::optional<Tokens> to_tokens(std::string_view value);

}  // namespace oomless::engine::torch
