#include "measure/target/target.h"

#include "base/json_text.h"
#include "base/text.h"
#include "engine/discovery.h"
#include "engine/llama_cpp/serving.h"

namespace oomless::measure {
namespace {

using engine::Kind;

constexpr Duration query_timeout = std::chrono::seconds(5);

/// Empty for a route that it does not have.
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
  if (!listing) return fail("it does not answer");
  if (listing->status == 401 || listing->status == 403)
    return fail("it wants a key that it accepts: give --api-key");
  if (listing->status == 503) return fail("it is not ready yet");
  const std::vector<std::string> models = engine::model_names(listing->body);

  engine::Reported reported;
  const std::string metrics = body_of(upstream, "/metrics");
  if (const auto properties = engine::llama_cpp::read_properties(body_of(upstream, "/props"))) {
    kind = Kind::llama_cpp;
    reported = {properties->window, std::nullopt, properties->slots};
  } else if (const std::optional<Kind> owner = engine::kind_of_models(listing->body)) {
    kind = *owner;
    reported =
        kind == Kind::vllm
            ? engine::read_vllm(listing->body, metrics)
            : engine::read_sglang(listing->body, body_of(upstream, engine::release_route(kind)));
  } else if (!engine::read_release(body_of(upstream, "/api/version")).empty()) {
    kind = Kind::ollama;
  }
  if (const std::string gateway = body_of(upstream, "/v1/capacity");
      contains(gateway, "oomless.capacity/")) {
    if (const auto window = positive(gateway, "max_context")) reported.window = Tokens{*window};
    if (const auto pool = positive(gateway, "kv_tokens")) reported.pool = Tokens{*pool};
    if (const auto slots = positive(gateway, "max_sequences"))
      reported.slots = static_cast<std::uint32_t>(*slots);
  }
  if (model.empty() && kind == Kind::ollama && models.size() != 1)
    return fail("Ollama has {} models: name one with --model", models.size());
  if (model.empty() && !models.empty()) model = models.front();
  if (engine::read_metrics(metrics).running) {
    activity_route = "/metrics";
  } else if (kind == Kind::llama_cpp) {
    activity_route = "/slots";
  }

  if (setup.engine.empty()) setup.engine = name_of(kind);
  if (setup.model.empty()) setup.model = engine::short_model_name(model);
  if (!engine::release_route(kind).empty())
    setup.release = engine::read_release(body_of(upstream, engine::release_route(kind)));
  if (reported.window) setup.max_context = reported.window;
  if (reported.pool) setup.kv_tokens = reported.pool;
  if (reported.slots) setup.max_sequences = reported.slots;
  return {};
}

engine::Activity Target::read_activity(std::string_view reply) const {
  return activity_route == "/slots" ? engine::read_slots(reply) : engine::read_metrics(reply);
}

engine::Activity Target::ask_activity() {
  return activity_route.empty() ? engine::Activity()
                                : read_activity(body_of(upstream, activity_route));
}

}  // namespace oomless::measure
