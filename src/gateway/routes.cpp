#include "gateway/routes.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "engine/frontage.h"
#include "gateway/dispatch.h"
#include "gateway/keys.h"
#include "gateway/log.h"
#include "gateway/own_routes.h"

namespace oomless::gateway {
namespace {

using engine::openai::Api;
using net::Task;

/// A route that is known by name.
struct Route {
  std::string_view path;
  std::optional<Api> api;
  std::string_view limit_field;
};

constexpr auto routes = std::to_array<Route>({
    {"/v1/chat/completions", Api::chat},
    {"/chat/completions", Api::chat},
    {"/v1/completions", Api::completion},
    {"/v1/responses", Api::responses},
    {"/responses", Api::responses},
    {"/v1/messages", Api::messages},
    {"/v1/embeddings", Api::embeddings},
    {"/embeddings", Api::embeddings},
    {"/embedding", Api::embeddings},
    {"/v1/rerank", Api::embeddings},
    {"/rerank", Api::embeddings},
    {"/encode", Api::embeddings},
    {"/pooling", Api::embeddings},
    {"/classify", Api::embeddings},
    {"/completion", Api::llama_completion},
    {"/completions", Api::llama_completion},
    {"/infill", std::nullopt, "n_predict"},
    {"/generate", Api::sglang_generate},
    {"/api/chat", Api::ollama_chat},
    {"/api/generate", Api::ollama_generate},
    {"/api/embed", Api::ollama_embed},
    {"/api/embeddings", Api::embeddings},
    {"/v1/models"},
    {"/v1/capacity"},
    {"/v1/workload"},
    {"/v1/workload/trace"},
    {"/tokenize"},
    {"/props"},
});

/// As the engine sees it: `%63` is `c`.
std::string decoded(std::string_view path) {
  if (!contains(path, "%")) return std::string(path);
  std::string text;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const std::string_view digits = path.substr(i + 1, 2);
    unsigned char byte = 0;
    const bool is_escape =
        path[i] == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    text += is_escape ? static_cast<char>(byte) : path[i];
    if (is_escape) i += 2;
  }
  return text;
}

Dialect dialect_of(std::string_view path) {
  if (path.starts_with("/api/")) return Dialect::ollama;
  if (path.starts_with("/v1/messages")) return Dialect::anthropic;
  return path.ends_with("/responses") ? Dialect::responses : Dialect::openai;
}

std::string id_for(Gateway& gateway, const net::Head& head) {
  constexpr std::size_t longest_id = 128;
  const std::string_view given = head.header("X-Request-Id");
  const auto is_plain = [](char c) {
    return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.' || c == ':';
  };
  if (!given.empty() && given.size() <= longest_id && std::ranges::all_of(given, is_plain))
    return std::string(given);
  return gateway.id_prefix + std::to_string(++gateway.requests_seen);
}

/// Any method that may carry a body may generate, and so does one GET of SGLang's.
bool takes_a_turn(std::string_view method, std::string_view path) {
  if (is_one_of(method, {"OPTIONS", "DELETE"})) return false;
  if (is_one_of(method, {"GET", "HEAD"})) return path == "/generate";
  return !engine::takes_no_slot(path);
}

bool is_public(engine::Kind kind, std::string_view method, std::string_view path) {
  return method == "OPTIONS" ||
         (is_one_of(method, {"GET", "HEAD"}) && engine::is_public_path(kind, path));
}

/// `target` and `path` are what follows the prefix.
Task<Granted<>> forward(Gateway& gateway, Exchange& exchange, std::string_view target,
                        std::string_view path) {
  const net::Head& head = exchange.head();
  const auto* const known = std::ranges::find(routes, path, &Route::path);
  const Route route = known == routes.end() ? Route{"other"} : *known;
  exchange.record().route = route.path;
  const engine::Kind kind = gateway.backends.front().kind;
  if (!has_valid_key(gateway.options.keys, head) &&
      (exchange.has_unread_body() || !is_public(kind, head.method, path)))
    co_return refused(401, "invalid_api_key", "Invalid API Key");
  // llama-server drops a fragment, and would take another route than the one that was priced.
  if (contains(target, "#")) co_return invalid_request("A request's target cannot hold a '#'.");
  Granted<> result;
  if (!engine::is_upload(kind, path)) result = co_await exchange.read_body(gateway.options);
  if (!result) co_return result;
  if (gateway.draining) co_return gateway.not_ready();
  if (head.method == "GET" && serve_report(gateway, exchange, path)) co_return result;

  const Purpose purpose{target, head.method == "POST" ? route.api : std::nullopt,
                        (route.api && head.method == "POST") || takes_a_turn(head.method, path),
                        route.limit_field};
  // llama-server would print broken JSON to its log. What is priced is checked as it is read.
  const bool is_json = head.method == "POST" && !purpose.api && !exchange.body().empty() &&
                       kind == engine::Kind::llama_cpp && path != "/cors-proxy" &&
                       !head.header("Content-Type").starts_with("multipart/");
  if (const Result<> valid = is_json ? json::validate(exchange.body()) : Result<>(); !valid) {
    co_return invalid_request(
        fmt::format("The request's body cannot be read: {}.", valid.error().message));
  }

  exchange.watch_client(true);
  Granted<std::unique_ptr<Replays::Claim>> claim;
  if (purpose.takes_a_turn && !head.header("Idempotency-Key").empty()) {
    claim = co_await gateway.replays.consult(exchange, gateway.options.limits.queue.timeout);
    if (!claim) co_return Refused(claim.error());
    if (!*claim) co_return result;
  }
  result = co_await dispatch(gateway, exchange, purpose);
  if (result && *claim) (*claim)->succeed();
  co_return result;
}

}  // namespace

Task<> answer(Gateway& gateway, Exchange& exchange) {
  const net::Head& head = exchange.head();
  const std::string& prefix = gateway.options.prefix;
  const bool has_prefix =
      head.path().starts_with(prefix) && head.path().substr(prefix.size()).starts_with('/');
  const std::size_t skipped = has_prefix ? prefix.size() : 0;
  const std::string path = decoded(head.path().substr(skipped));
  if (gateway.draining) exchange.close_afterwards();
  if (is_probe(head.method, path)) {
    co_await serve_probe(gateway, exchange, path);
    co_await exchange.flush();
    co_return;
  }

  Record& record = exchange.record();
  record.id = id_for(gateway, head);
  exchange.speak(dialect_of(path));
  const std::uint64_t concurrency = ++gateway.requests_in_flight;
  Granted<> result;
  if (has_prefix) {
    result =
        co_await forward(gateway, exchange, std::string_view(head.target).substr(skipped), path);
  } else {
    result = refused(404, "not_found", "There is no such route.");
  }
  exchange.watch_client(false);
  exchange.drop_body();
  if (!result) exchange.refuse(result.error(), gateway.retry_after());
  co_await exchange.flush();
  record.total = Clock::now() - exchange.arrival();
  if (result && record.prompt && record.output)
    gateway.traffic.add(
        {exchange.arrival(), record.prompt->value, record.output->value, concurrency});
  gateway.metrics.count(record);
  log_request(record);
  --gateway.requests_in_flight;
}

}  // namespace oomless::gateway
