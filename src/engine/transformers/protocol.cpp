#include "engine/transformers/protocol.h"

#include "base/text.h"

namespace oomless::engine::transformers {
namespace {

/// `transformers serve` passes whatever is in this string of JSON to `generate`.
Result<> check_generation_config(protocol::Request& request) {
  const std::string config = json::to_text(request.fields["generation_config"]);
  for (const std::string_view name : {"num_beams", "num_return_sequences", "guidance_scale",
                                      "penalty_alpha", "cache_implementation", "output_attentions",
                                      "output_hidden_states", "output_logits", "output_scores"}) {
    const std::string_view value = json::member(config, name);
    const bool is_one = json::to_integer(value) == 1 && !name.starts_with("output_");
    if (!is_one && !is_one_of(value, {"", "false"}))
      return fail("'generation_config' sets '{}', whose memory cannot be priced", name);
  }
  return {};
}

class ServerProtocol final : public EngineProtocol {
 public:
  ServerProtocol()
      : EngineProtocol(
            {.probe_route = "/health", .loads_on_demand = true, .blocks_while_generating = true},
            {.read_extensions = check_generation_config}) {}

  bool says_too_long(std::string_view message) const override {
    return contains(message, "but the model takes at most");
  }
};

}  // namespace

const EngineProtocol& protocol() {
  static const ServerProtocol one;
  return one;
}

}  // namespace oomless::engine::transformers
