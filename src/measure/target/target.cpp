#include "measure/target/target.h"

#include "base/json_text.h"
#include "base/text.h"
#include "engine/protocol/discovery.h"
#include "engine/registry.h"

namespace oomless::measure {
namespace {

constexpr Duration query_timeout = std::chrono::seconds(5);

/// Empty unless the server answers with 200.
std::string body_of(net::Upstream& upstream, std::string_view route) {
  net::Io<net::Upstream::Reply> reply = upstream.call(route, "", query_timeout);
  return reply && reply->status == 200 ? std::move(reply->body) : "";
}

std::optional<std::uint64_t> positive(std::string_view object, std::string_view name) {
  const std::optional<std::int64_t> count = json::to_integer(json::member(trim(object), name));
  return count > 0 ? std::optional(static_cast<std::uint64_t>(*count)) : std::nullopt;
}

}  // namespace

Result<> Target::identify(envelope::Setup& setup) {
  const net::Io<net::Upstream::Reply> listing = upstream.call("/v1/models", "", query_timeout);
  if (!listing && !upstream.tls_failure().empty()) return fail("{}", upstream.tls_failure());
  if (!listing) return fail("it does not answer");
  if (listing->status == 401 || listing->status == 403)
    return fail("it wants a key that it accepts: give --api-key");
  if (listing->status == 503) return fail("it is not ready yet");
  const std::vector<std::string> models = engine::model_names(listing->body);

  engine::ServerReplies replies;
  replies.add({"/v1/models"}, 200, listing->body);
  const auto ask = [&](auto question) {
    return replies.resolve(
        question, [&](const engine::HttpCall& call) { return body_of(upstream, call.route); });
  };
  const engine::Engine* const identified = ask(engine::identify);
  const engine::Engine& found = identified != nullptr ? *identified : engine::generic_engine();
  const engine::EngineProtocol& api = found.protocol();
  engine::Reported reported = ask([&](engine::ServerReplies& server) {
                                return api.read_capacity(server);
                              }).value_or(engine::Reported());
  if (const std::string gateway = body_of(upstream, "/v1/capacity");
      contains(gateway, "oomless.capacity/")) {
    if (const auto window = positive(gateway, "max_context")) reported.window = Tokens{*window};
    if (const auto pool = positive(gateway, "kv_tokens")) reported.pool = Tokens{*pool};
    if (const auto slots = positive(gateway, "max_sequences"))
      reported.slots = static_cast<std::uint32_t>(*slots);
  }
  if (model.empty() && api.traits().serves_many_models && models.size() != 1)
    return fail("{} has {} models: name one with --model", found.traits().title, models.size());
  if (model.empty() && !models.empty()) model = models.front();
  const auto get = [&](std::string_view route) {
    return ask([&](engine::ServerReplies& server) { return server.get(route); });
  };
  if (engine::read_metrics(get("/metrics")).running) {
    activity = {"/metrics", engine::read_metrics};
  } else if (const auto own = api.activity_source(); own && own->read != nullptr) {
    activity = own;
  }

  if (setup.engine.empty()) setup.engine = found.name();
  if (setup.model.empty()) setup.model = engine::short_model_name(model);
  if (!api.traits().release_route.empty())
    setup.release = api.read_release(get(api.traits().release_route));
  if (reported.window) setup.max_context = reported.window;
  if (reported.pool) setup.kv_tokens = reported.pool;
  if (reported.slots) setup.max_sequences = reported.slots;
  return {};
}

engine::Activity Target::ask_activity() {
  return activity ? activity->read(body_of(upstream, activity->route)) : engine::Activity();
}

}  // namespace oomless::measure
