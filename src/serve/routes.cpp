#include "serve/routes.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "engine/openai/json_text.h"
#include "serve/generation.h"
#include "serve/log.h"
#include "serve/relay.h"

namespace oomless::serve {
namespace {

using engine::openai::Api;
using net::Task;

constexpr Duration engine_metrics_timeout = std::chrono::seconds(5);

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
    {"/completion", std::nullopt, "n_predict"},
    {"/completions", std::nullopt, "n_predict"},
    {"/infill", std::nullopt, "n_predict"},
    {"/v1/responses", std::nullopt, "max_output_tokens"},
    {"/responses", std::nullopt, "max_output_tokens"},
    {"/v1/messages", std::nullopt, "max_tokens"},
    {"/v1/embeddings"},
    {"/v1/models"},
    {"/tokenize"},
    {"/props"},
});

/// As the engine sees it: `%63` is `c`.
std::string decoded(std::string_view path) {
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

/// Takes the same time wherever two keys of one length differ.
bool is_same_key(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  unsigned difference = 0;
  for (std::size_t i = 0; i < a.size(); ++i) difference |= static_cast<unsigned char>(a[i] ^ b[i]);
  return difference == 0;
}

bool has_valid_key(const Gateway& gateway, const net::Head& head) {
  constexpr std::string_view scheme = "Bearer ";
  std::string_view given = head.header("Authorization");
  if (given.empty()) given = head.header("X-Api-Key");
  if (given.starts_with(scheme)) given.remove_prefix(scheme.size());
  const std::vector<std::string>& keys = gateway.options.keys;
  return keys.empty() ||
         std::ranges::any_of(keys, [&](const std::string& key) { return is_same_key(key, given); });
}

Task<> serve_metrics(Gateway& gateway, Exchange& exchange) {
  std::string engine_metrics;
  if (gateway.engine_has_metrics && has_valid_key(gateway, exchange.head())) {
    auto reply = co_await gateway.upstream.call(exchange.waiter(), "/metrics", "",
                                                Clock::now() + engine_metrics_timeout);
    if (reply && reply->status == 200) engine_metrics = std::move(reply->body);
  }
  const Bytes held{gateway.bodies.used()};
  const std::string text = gateway.metrics.render(gateway.scheduler, held) + engine_metrics;
  co_await exchange.reply_locally(200, "text/plain; version=0.0.4; charset=utf-8", text);
}

Task<> serve_probe(Gateway& gateway, Exchange& exchange, std::string_view path) {
  if (path == "/metrics") {
    co_await serve_metrics(gateway, exchange);
  } else if (path == "/livez" || gateway.scheduler.accepts_requests()) {
    co_await exchange.reply_locally(200, "application/json", R"({"status":"ok"})");
  } else {
    const Refused refusal = gateway.not_ready();
    co_await exchange.refuse(refusal.value(), gateway.scheduler.retry_after());
  }
}

/// `target` and `path` are what follows the prefix.
Task<Granted<>> forward(Gateway& gateway, Exchange& exchange, std::string_view target,
                        std::string_view path) {
  const net::Head& head = exchange.head();
  const auto* const known = std::ranges::find(routes, path, &Route::path);
  const Route route = known == routes.end() ? Route{"other"} : *known;
  exchange.record().route = route.path;
  if (head.method != "OPTIONS" && !engine::llama_cpp::is_public_path(path) &&
      !has_valid_key(gateway, head)) {
    co_return refused(401, "invalid_api_key", "Invalid API Key");
  }
  const Granted<> read = co_await exchange.read_body(gateway.options.limits);
  if (!read) co_return read;
  if (gateway.draining) co_return gateway.not_ready();

  // The engine would print broken JSON to its log. Chats and completions are checked as they are
  // read.
  const bool is_json = head.method == "POST" && !route.api && !exchange.body().empty() &&
                       path != "/cors-proxy" &&
                       !head.header("Content-Type").starts_with("multipart/");
  if (const Result<> valid = is_json ? json::validate(exchange.body()) : Result<>(); !valid) {
    co_return invalid_request(
        fmt::format("The request's body cannot be read: {}.", valid.error().message));
  }

  exchange.watch_client(true);
  if (head.method != "POST" || engine::llama_cpp::takes_no_slot(path)) {
    Errand errand{.target = target};
    co_return co_await relay(gateway, exchange, std::move(errand));
  }
  if (route.api) co_return co_await generate(gateway, exchange, *route.api, target);
  co_return co_await run_unpriced(gateway, exchange, target, route.limit_field);
}

}  // namespace

Task<> answer(Gateway& gateway, Exchange& exchange) {
  const net::Head& head = exchange.head();
  const std::string& prefix = gateway.options.prefix;
  const bool has_prefix = head.path().starts_with(prefix + "/");
  const std::size_t skipped = has_prefix ? prefix.size() : 0;
  const std::string path = decoded(head.path().substr(skipped));
  if (gateway.draining) exchange.close_afterwards();
  if (is_one_of(head.method, {"GET", "HEAD"}) &&
      is_one_of(path, {"/livez", "/readyz", "/health", "/v1/health", "/metrics"})) {
    co_await serve_probe(gateway, exchange, path);
    co_return;
  }

  Record& record = exchange.record();
  record.id = ++gateway.requests_seen;
  ++gateway.requests_in_flight;
  Granted<> result = refused(404, "not_found", "There is no such route.");
  if (has_prefix) {
    const std::string_view target = std::string_view(head.target).substr(skipped);
    result = co_await forward(gateway, exchange, target, path);
  }
  exchange.watch_client(false);
  exchange.drop_body();
  if (!result) co_await exchange.refuse(result.error(), gateway.scheduler.retry_after());
  record.total = Clock::now() - exchange.arrival();
  gateway.metrics.count(record);
  log_request(record);
  --gateway.requests_in_flight;
}

}  // namespace oomless::serve
