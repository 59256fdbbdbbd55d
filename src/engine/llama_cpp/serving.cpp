#include "engine/llama_cpp/serving.h"

#include <limits>

#include "base/text.h"
#include "engine/llama_cpp/settings.h"
#include "engine/openai/json_text.h"

namespace oomless::engine::llama_cpp {

Result<Frontage> read_frontage(const Arguments& arguments) {
  constexpr std::int64_t default_port = 8080;
  const std::int64_t port = TRY(arguments.integer("--port")).value_or(default_port);
  if (port < 0 || port > std::numeric_limits<std::uint16_t>::max()) {
    return fail("--port {} is not a port", port);
  }
  Frontage frontage{.host = arguments.text("--host").value_or("127.0.0.1"),
                    .port = static_cast<std::uint16_t>(port),
                    .share_port = arguments.enabled("--reuse-port").value_or(false),
                    .prefix = arguments.text("--api-prefix").value_or(""),
                    .keys = arguments.list("--api-key"),
                    .certificate_file = arguments.text("--ssl-cert-file").value_or(""),
                    .private_key_file = arguments.text("--ssl-key-file").value_or("")};
  for (const Arguments::Use& use : arguments.uses()) {
    if (use.flag->name() == "--api-key-file") frontage.key_files.push_back(use.value);
  }
  if (frontage.certificate_file.empty() != frontage.private_key_file.empty()) {
    return fail("TLS needs both --ssl-cert-file and --ssl-key-file");
  }
  if (!frontage.prefix.empty() &&
      (!frontage.prefix.starts_with('/') || frontage.prefix.ends_with('/'))) {
    return fail("--api-prefix must start with a slash, and not end with one");
  }
  return frontage;
}

Command moved_to_port(Command command, std::uint16_t port) {
  for (const std::string_view name : {"--ssl-cert-file", "--ssl-key-file", "--reuse-port"}) {
    command = without(std::move(command), name);
  }
  command = with(std::move(command), {"--host", "127.0.0.1"});
  return with(std::move(command), {"--port", std::to_string(port)});
}

Result<Behaviour> read_behaviour(const Arguments& arguments) {
  const Settings settings = TRY(read_settings(arguments));
  Behaviour behaviour{.shared_pool = settings.unified,
                      .continuous_batching = arguments.enabled("--cont-batching").value_or(true)};
  if (settings.context) behaviour.pool = round_up(*settings.context, cell_padding);
  if (const auto limit = TRY(arguments.integer("--predict")); limit >= 0) {
    behaviour.default_limit = Tokens{static_cast<std::uint64_t>(*limit)};
  }
  return behaviour;
}

std::optional<Properties> read_properties(std::string_view body) {
  const auto window =
      json::to_integer(json::member(json::member(body, "default_generation_settings"), "n_ctx"));
  const auto slots = json::to_integer(json::member(body, "total_slots"));
  if (!window || !slots || *window < 2 || *slots < 1 || *slots > std::int64_t{max_slots}) {
    return std::nullopt;
  }
  return Properties{Tokens{static_cast<std::uint64_t>(*window)}, static_cast<std::uint32_t>(*slots),
                    json::member(body, "endpoint_metrics") == "true"};
}

bool is_public_path(std::string_view path) {
  return is_one_of(path, {"/health", "/v1/health", "/models", "/v1/models", "/", "/index.html",
                          "/bundle.js", "/bundle.css"});
}

bool takes_no_slot(std::string_view path) {
  return is_one_of(path, {"/tokenize", "/detokenize", "/apply-template", "/props", "/tools",
                          "/cors-proxy", "/v1/messages/count_tokens", "/lora-adapters"});
}

}  // namespace oomless::engine::llama_cpp
