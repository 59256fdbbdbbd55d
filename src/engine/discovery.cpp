#include "engine/discovery.h"

#include <algorithm>
#include <array>

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::engine {
namespace {

std::string_view first_model(std::string_view models) {
  json::Items items(json::member(trim(models), "data"));
  return items.next() ? items.value() : "";
}

std::optional<Tokens> tokens_in(std::string_view value) {
  const std::optional<std::uint64_t> count = json::to_count(value);
  return count ? std::optional(Tokens{*count}) : std::nullopt;
}

std::optional<Tokens> label_of(std::string_view line, std::string_view name) {
  for (const std::string_view label : split(line.substr(line.find('{') + 1), ',')) {
    if (!label.starts_with(name) || label.substr(name.size(), 2) != "=\"") continue;
    const std::string_view value = label.substr(name.size() + 2);
    return tokens_in(value.substr(0, value.find('"')));
  }
  return std::nullopt;
}

Reported read_models(std::string_view models) {
  const std::string_view model = first_model(models);
  return {.window = tokens_in(json::member(model, "max_model_len")),
          .model = std::string(json::member(model, "id"))};
}

}  // namespace

std::string_view probe_route(Kind kind) {
  switch (kind) {
    case Kind::llama_cpp:
      return "/props";  // It answers during a long prefill, as /slots does not.
    case Kind::ollama:
      return "/api/version";
    case Kind::vllm:
    case Kind::transformers:
      return "/health";
    default:
      return "/v1/models";  // SGLang's /health generates.
  }
}

std::optional<Kind> kind_of_models(std::string_view models) {
  const std::string owner = json::to_text(json::member(first_model(models), "owned_by"));
  return is_one_of(owner, {"vllm", "sglang"}) ? std::optional(*parse_kind(owner)) : std::nullopt;
}

Reported read_vllm(std::string_view models, std::string_view metrics) {
  Reported limits = read_models(models);
  limits.has_metrics = !metrics.empty();
  for (const std::string_view line : split(metrics, '\n')) {  // One for each data-parallel rank.
    if (!line.starts_with("vllm:cache_config_info{")) continue;
    const Tokens blocks = label_of(line, "num_gpu_blocks").value_or(Tokens{}) *
                          label_of(line, "block_size").value_or(Tokens{}).value;
    const Tokens pool = label_of(line, "kv_cache_size_tokens").value_or(blocks);
    if (pool > Tokens{}) limits.pool = limits.pool.value_or(Tokens{}) + pool;
  }
  return limits;
}

Reported read_sglang(std::string_view models, std::string_view info) {
  Reported limits = read_models(models);
  info = trim(info);
  // From 1.0, the replicas of data-parallel attention are counted apart.
  const std::uint64_t ranks =
      std::max(json::to_count(json::member(info, "dp_size")).value_or(1),
               json::to_count(json::member(info, "attn_dp_size")).value_or(1));
  if (const auto pool = tokens_in(json::member(info, "max_total_num_tokens")))
    limits.pool = *pool * ranks;
  if (const auto longest = tokens_in(json::member(info, "max_req_input_len")))
    limits.window = std::min(*longest, limits.window.value_or(*longest));
  if (const auto running = tokens_in(json::member(info, "max_running_requests"))) {
    limits.slots = static_cast<std::uint32_t>(std::min<std::uint64_t>(running->value, 1U << 20U));
  }
  limits.has_metrics = json::member(info, "enable_metrics") == "true";
  return limits;
}

std::string_view release_route(Kind kind) {
  constexpr std::array<std::string_view, 6> routes{
      "/props", "/api/version", "/version", "/get_server_info", "", ""};
  return routes.at(static_cast<std::size_t>(kind));
}

std::string read_release(std::string_view reply) {
  return printable(json::to_text(json::member(trim(reply), "build_info")) +
                   json::to_text(json::member(trim(reply), "version")));
}

std::vector<std::string> model_names(std::string_view models) {
  std::vector<std::string> names;
  for (json::Items model(json::member(trim(models), "data")); model.next();)
    names.push_back(json::to_text(json::member(model.value(), "id")));
  return names;
}

std::string short_model_name(std::string_view name) {
  return printable(name.ends_with(".gguf") ? base_name(name) : name);
}

bool says_too_long(std::string_view message) {
  const auto says = [&](std::string_view words) { return contains(message, words); };
  return says("maximum context length") || says("exceeds the available context size") ||
         says("exceeds the context length") || says("longer than the model's context length") ||
         says("exceeds the maximum allowed length") ||
         says("longer than the maximum model length") || says("but the model takes at most");
}

std::string message_of_error(std::string_view body) {
  const std::string_view object = json::is_object(trim(body)) ? trim(body) : "";
  const std::string_view error = json::member(object, "error");
  for (const std::string_view text :
       {json::member(json::is_object(error) ? error : object, "message"), error,
        json::member(object, "detail")}) {
    if (json::is_string(text)) return json::to_text(text);
  }
  return std::string(body);
}

}  // namespace oomless::engine
