#include "gateway/upstream/discovery.h"

#include <algorithm>

#include "engine/protocol/discovery.h"
#include "engine/registry.h"

namespace oomless::gateway {
namespace {

using engine::ServerReplies;

constexpr Duration discovery_timeout = std::chrono::seconds(5);

tl::unexpected<DiscoveryError> unavailable(std::string_view state, std::string advice = {}) {
  return tl::make_unexpected(DiscoveryError{state, std::move(advice)});
}

tl::unexpected<DiscoveryError> unknown_server(const net::Url& url, std::string_view what) {
  return unavailable(
      "the engine is not one that is known",
      fmt::format("{} {}. For any OpenAI-style server, use --engine generic --kv-tokens N",
                  url.to_string(), what));
}

/// What the engine does not report comes from its plan, or else from the envelope.
void fill_unreported(const ModelOptions& options, engine::Reported& reported) {
  if (!reported.window) reported.window = options.planned.window;
  if (!reported.pool) reported.pool = options.planned.pool;
  if (!reported.slots) reported.slots = options.planned.slots;
  if (!options.approved) return;
  if (!reported.window) reported.window = options.approved->max_context;
  if (!reported.pool) reported.pool = options.approved->kv_tokens;
  if (!reported.slots)
    reported.slots = std::min<std::uint64_t>(options.approved->max_sequences, 1U << 20U);
}

/// The user's own limits come first, and then the lower of the envelope's and the engine's.
engine::LimitOverrides within_envelope(const ModelOptions& options,
                                       const engine::ServingCapacity& own) {
  engine::LimitOverrides limits = options.limits.overrides;
  if (!options.approved) return limits;
  const envelope::Limits& approved = *options.approved;
  limits.kv_tokens = limits.kv_tokens.value_or(std::min(approved.kv_tokens, own.pool));
  limits.max_context = limits.max_context.value_or(std::min(approved.max_context, own.window));
  limits.max_sequences =
      limits.max_sequences.value_or(std::min<std::uint64_t>(approved.max_sequences, own.slots));
  return limits;
}

std::string compare_with_envelope(const ModelOptions& options, const Discovery& found,
                                  ServerReplies& server) {
  if (!options.staleness.empty()) return options.staleness;
  const engine::EngineProtocol& protocol = found.engine->protocol();
  envelope::Setup setup;
  if (found.engine != &engine::generic_engine()) setup.engine = found.engine->name();
  if (const std::string_view route = protocol.traits().release_route; !route.empty())
    setup.release = protocol.read_release(server.get(route));
  if (!options.is_wrapped()) {
    const std::vector<std::string> models = engine::model_names(server.get("/v1/models"));
    // A command's model has another name than the one that it is served under.
    if (models.size() == 1 && (!options.measured_on.flags || models.front().ends_with(".gguf")))
      setup.model = engine::short_model_name(models.front());
    if (found.reported_window > Tokens{}) setup.max_context = found.reported_window;
  }
  return envelope::staleness(options.measured_on, setup);
}

/// Adds the reply to `server`, an empty one if none came, and fails where it shows that the engine
/// cannot be examined now.
net::Task<Discovered<void>> fetch_reply(net::Upstream& upstream, net::Waiter& waiter,
                                        const engine::HttpCall& call, ServerReplies& server) {
  net::Io<net::Upstream::Reply> reply =
      co_await upstream.call(waiter, call.route, call.body, Clock::now() + discovery_timeout);
  const int status = reply ? reply->status : 0;
  server.add(call, status, reply ? std::move(reply->body) : "");
  if (!reply) co_return unavailable("the engine does not answer");
  if (status == 503 || (status >= 500 && call.body.empty()))
    co_return unavailable("the engine is loading its model");
  if (status == 401 || status == 403) {
    co_return unavailable("the engine refuses the gateway's key",
                          upstream.url().to_string() +
                              " wants a key that it accepts: give --api-key or --upstream-key");
  }
  co_return Discovered<void>();
}

}  // namespace

Discovered<> examine_server(const ModelOptions& options, const net::Url& url,
                            ServerReplies& server) {
  const engine::LimitOverrides& overrides = options.limits.overrides;
  Discovery found{options.engine != nullptr ? options.engine : engine::identify(server)};
  if (found.engine == nullptr && !overrides.kv_tokens && !options.approved)
    return unknown_server(url, "is not " + engine::identifiable_engines());
  if (found.engine == nullptr) found.engine = &engine::generic_engine();

  const engine::EngineProtocol& protocol = found.engine->protocol();
  const engine::ProtocolTraits& traits = protocol.traits();
  if (const int status = server.status(traits.probe_route); status != 200)
    return unknown_server(url, fmt::format("answers {} for {}", status, traits.probe_route));
  std::optional<engine::Reported> reported = protocol.read_capacity(server);
  if (!reported) return unknown_server(url, fmt::format("is not a {}", traits.description));
  reported->can_resume = protocol.can_resume(server);
  found.reported_window = reported->window.value_or(Tokens{});
  found.model = reported->model;
  found.has_metrics = reported->has_metrics;

  fill_unreported(options, *reported);
  const engine::ServingCapacity own = protocol.capacity(*reported, options.serving, overrides);
  const engine::ServingCapacity capacity =
      protocol.capacity(*reported, options.serving, within_envelope(options, own));
  if (capacity.pool == Tokens{}) return unknown_server(url, "does not say what it holds");
  found.limits = effective_limits(capacity, traits, options);
  found.limits.counting = protocol.counting_support(server);
  found.assumptions = protocol.assumptions(*reported, options.serving, overrides, capacity);
  return found;
}

net::Task<Discovered<>> discover(const ModelOptions& options, net::Upstream& upstream,
                                 net::Waiter& waiter) {
  ServerReplies server;
  Discovered<> found;
  while (true) {
    found = examine_server(options, upstream.url(), server);
    const std::optional<engine::HttpCall> call = server.take_missing();
    if (!call) break;
    const Discovered<void> fetched = co_await fetch_reply(upstream, waiter, *call, server);
    if (!fetched) co_return tl::make_unexpected(fetched.error());
  }
  // A reply that fails here only leaves less to compare.
  while (found && options.approved) {
    found->staleness = compare_with_envelope(options, *found, server);
    const std::optional<engine::HttpCall> call = server.take_missing();
    if (!call) break;
    co_await fetch_reply(upstream, waiter, *call, server);
  }
  co_return found;
}

}  // namespace oomless::gateway
