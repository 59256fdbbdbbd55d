#include "engine/vllm/protocol.h"

#include <array>

#include "base/text.h"
#include "engine/torch/protocol.h"
#include "protocol/openai/api.h"

namespace oomless::engine::vllm {
namespace {

constexpr ProtocolTraits server_traits{.description = "vLLM",
                                       .probe_route = "/health",
                                       .release_route = "/version",
                                       .needs_kv_tokens = false,
                                       .preempts = true,
                                       .may_omit_done = false};

constexpr auto named_routes = std::to_array<protocol::Route>({
    {"/pooling", &protocol::openai::embeddings},
    {"/classify", &protocol::openai::embeddings},
    {"/tokenize"},
});

constexpr EngineRoutes server_routes{
    .named = named_routes,
    .without_slot =
        "/tokenize /detokenize /ping /abort_requests /wake_up /resume "
        "/v1/chat/completions/render /v1/completions/render"};

std::optional<Tokens> label_of(std::string_view line, std::string_view name) {
  for (const std::string_view label : split(line.substr(line.find('{') + 1), ',')) {
    if (!label.starts_with(name) || label.substr(name.size(), 2) != "=\"") continue;
    const std::string_view value = label.substr(name.size() + 2);
    return torch::to_tokens(value.substr(0, value.find('"')));
  }
  return std::nullopt;
}

class ServerProtocol final : public torch::PagedServerProtocol {
 public:
  ServerProtocol() : PagedServerProtocol("vllm", server_traits, server_routes) {}

  std::optional<Reported> read_capacity(ServerReplies& server) const override {
    Reported reported = *PagedServerProtocol::read_capacity(server);
    const std::string_view metrics = server.get("/metrics");
    reported.has_metrics = !metrics.empty();
    for (const std::string_view line : split(metrics, '\n')) {  // One for each data-parallel rank.
      if (!line.starts_with("vllm:cache_config_info{")) continue;
      const Tokens blocks = label_of(line, "num_gpu_blocks").value_or(Tokens{}) *
                            label_of(line, "block_size").value_or(Tokens{}).value;
      const Tokens pool = label_of(line, "kv_cache_size_tokens").value_or(blocks);
      if (pool > Tokens{}) reported.pool = reported.pool.value_or(Tokens{}) + pool;
    }
    return reported;
  }

  bool says_too_long(std::string_view message) const override {
    return EngineProtocol::says_too_long(message) ||
           contains(message, "longer than the maximum model length");
  }

  MetricNames metric_names() const override {
    return {.running = "vllm:num_requests_running",
            .waiting = "vllm:num_requests_waiting",
            .kv_share = "vllm:kv_cache_usage_perc vllm:gpu_cache_usage_perc",
            .preemptions = "vllm:num_preemptions_total",
            .generated = "vllm:generation_tokens_total",
            .prompt_tokens = "vllm:prompt_tokens_total",
            .queue_count = "vllm:request_queue_time_seconds_count",
            .queue_seconds = "vllm:request_queue_time_seconds_sum"};
  }
};

}  // namespace

const EngineProtocol& protocol() {
  static const ServerProtocol one;
  return one;
}

}  // namespace oomless::engine::vllm
