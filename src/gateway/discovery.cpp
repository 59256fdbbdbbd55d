#include "gateway/discovery.h"

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::gateway {
namespace {

using engine::Kind;
using net::Task;
namespace llama = engine::llama_cpp;

constexpr Duration question_timeout = std::chrono::seconds(5);

template <class T>
using Found = tl::expected<T, Setback>;

tl::unexpected<Setback> setback(std::string_view state, std::string advice = {}) {
  return tl::make_unexpected(Setback{state, std::move(advice)});
}

class Inquiry {
 public:
  Inquiry(const Options& options, net::Upstream& upstream, net::Waiter& waiter)
      : options_(options), upstream_(upstream), waiter_(waiter) {}

  Task<Found<Discovery>> run() {
    Found<Kind> kind = options_.engine.value_or(Kind::generic);
    if (!options_.engine) kind = co_await identify();
    if (!kind) co_return tl::make_unexpected(kind.error());
    found_.kind = *kind;
    const Found<std::string> probe = co_await ask(engine::probe_route(*kind));
    if (!probe) co_return tl::make_unexpected(probe.error());
    if (status_ != 200)
      co_return stranger(fmt::format("answers {} for {}", status_, engine::probe_route(*kind)));
    Found<Discovery> found;
    if (*kind == Kind::llama_cpp) {
      found = co_await examine_llama(*probe);
    } else {
      found = co_await examine_other();
    }
    if (found && options_.approved) found->staleness = co_await compare_with_envelope(*found);
    co_return found;
  }

 private:
  /// Empty for a route that the engine does not have.
  Task<Found<std::string>> ask(std::string_view target, std::string_view body = {}) {
    net::Io<net::Upstream::Reply> reply =
        co_await upstream_.call(waiter_, target, body, Clock::now() + question_timeout);
    if (!reply) co_return setback("the engine does not answer");
    status_ = reply->status;
    if (status_ == 503 || (status_ >= 500 && body.empty()))
      co_return setback("the engine is loading its model");
    if (status_ == 401 || status_ == 403) {
      co_return setback("the engine refuses the gateway's key",
                        upstream_.url().to_string() +
                            " wants a key that it accepts: give --api-key or --upstream-key");
    }
    co_return status_ == 200 ? std::move(reply->body) : "";
  }

  /// The user's own limits come first, and then the lower of the envelope's and the engine's.
  [[nodiscard]] Limits within_envelope(const Terms& own) const {
    Limits limits = options_.limits;
    if (!options_.approved) return limits;
    const envelope::Limits& approved = *options_.approved;
    limits.kv_tokens = limits.kv_tokens.value_or(std::min(approved.kv_tokens, own.capacity.pool));
    limits.max_context = limits.max_context.value_or(std::min(approved.max_context, own.window));
    limits.max_sequences = limits.max_sequences.value_or(
        std::min<std::uint64_t>(approved.max_sequences, own.capacity.slots));
    return limits;
  }

  Task<std::string> compare_with_envelope(const Discovery& found) {
    if (!options_.staleness.empty()) co_return options_.staleness;
    envelope::Setup setup;
    if (found.kind != Kind::generic) setup.engine = name_of(found.kind);
    if (!engine::release_route(found.kind).empty()) {
      const Found<std::string> reply = co_await ask(engine::release_route(found.kind));
      setup.release = engine::read_release(reply.value_or(""));
    }
    if (options_.command.empty()) {
      const Found<std::string> reply = co_await ask("/v1/models");
      const std::vector<std::string> models = engine::model_names(reply.value_or(""));
      // A command's model has another name than the one that it is served under.
      const bool is_comparable =
          !options_.measured_on.flags || (models.size() == 1 && models.front().ends_with(".gguf"));
      if (models.size() == 1 && is_comparable)
        setup.model = engine::short_model_name(models.front());
      if (found.own_window > Tokens{}) setup.max_context = found.own_window;
    }
    co_return envelope::staleness(options_.measured_on, setup);
  }

  [[nodiscard]] tl::unexpected<Setback> stranger(std::string_view what) const {
    return setback(
        "the engine is not one that is known",
        fmt::format("{} {}. For any OpenAI-style server, use --engine generic --kv-tokens N",
                    upstream_.url().to_string(), what));
  }

  Task<Found<Kind>> identify() {
    Found<std::string> reply = co_await ask("/props");
    if (reply && llama::read_properties(*reply)) co_return Kind::llama_cpp;
    if (reply) reply = co_await ask("/v1/models");
    if (const auto kind = reply ? engine::kind_of_models(*reply) : std::nullopt) co_return *kind;
    if (reply) reply = co_await ask("/api/version");
    if (!reply) co_return tl::make_unexpected(reply.error());
    if (json::is_string(json::member(trim(*reply), "version"))) co_return Kind::ollama;
    if (options_.limits.kv_tokens || options_.approved) co_return Kind::generic;
    co_return stranger("is not llama-server with one model, Ollama, vLLM or SGLang");
  }

  Task<Found<Discovery>> examine_llama(std::string_view props) {
    const std::optional<llama::Properties> properties = llama::read_properties(props);
    if (!properties) co_return stranger("is not a llama-server with one model");
    const Found<std::string> content =
        co_await ask("/apply-template", llama::continuation_probes()[0]);
    const Found<std::string> reasoning =
        co_await ask("/apply-template", llama::continuation_probes()[1]);
    if (!content || !reasoning)
      co_return tl::make_unexpected(content ? reasoning.error() : content.error());
    const bool can_continue = llama::continues_exactly(*properties, *content, *reasoning);
    const Limits& limits = options_.limits;
    const Limits lowered = within_envelope(make_terms(limits, options_.behaviour, *properties));
    found_.terms = make_terms(lowered, options_.behaviour, *properties, can_continue);
    found_.own_window = properties->window;
    found_.has_metrics = properties->has_metrics;

    std::vector<std::string>& said = found_.assumptions;
    const Tokens pool = make_terms({}, options_.behaviour, *properties).capacity.pool;
    const bool is_wrapped = !options_.command.empty();
    if (!is_wrapped && !limits.kv_tokens && properties->slots > 1) {
      said.push_back(
          fmt::format("llama-server does not say whether its slots share a pool, so one pool is "
                      "assumed; if each has its own (-np without -kvu), pass --kv-tokens {}",
                      (properties->window * properties->slots).value));
    }
    if (!is_wrapped && found_.terms.growth == admission::Growth::leased) {
      said.emplace_back(
          "llama-server is assumed to have no grammar, schema or seed among its flags; if it has, "
          "pass --no-pause");
    }
    if (is_wrapped && limits.kv_tokens > pool)
      said.push_back(fmt::format(
          "--kv-tokens is more than the engine's pool of {}: it can overflow", pool.value));
    if (limits.max_sequences > properties->slots)
      said.push_back(fmt::format("--max-sequences is more than the engine's slots, so {} applies",
                                 properties->slots));
    if (found_.terms.capacity.slots_keep_cells &&
        (!can_continue || options_.behaviour.has_hidden_state)) {
      said.emplace_back(
          "with its template or its flags an answer cannot be continued, so each reserves its "
          "whole limit: see --max-output");
    }
    co_return std::move(found_);
  }

  Task<Found<Discovery>> examine_other() {
    const Kind kind = found_.kind;
    engine::Reported reported;
    if (kind == Kind::vllm || kind == Kind::sglang) {
      const Found<std::string> models = co_await ask("/v1/models");
      Found<std::string> more = models;
      if (more) more = co_await ask(kind == Kind::vllm ? "/metrics" : "/get_server_info");
      if (more && more->empty() && kind == Kind::sglang) more = co_await ask("/server_info");
      if (!more) co_return tl::make_unexpected(more.error());
      reported = kind == Kind::vllm ? engine::read_vllm(*models, *more)
                                    : engine::read_sglang(*models, *more);
    }
    found_.own_window = reported.window.value_or(Tokens{});
    found_.model = reported.model;
    found_.has_metrics = reported.has_metrics;
    const engine::Reported& told = options_.told;
    if (!reported.window) reported.window = told.window;
    if (!reported.pool) reported.pool = told.pool;
    if (!reported.slots) reported.slots = told.slots;
    if (options_.approved) {  // What it does not report, the envelope knows better than a guess.
      if (!reported.window) reported.window = options_.approved->max_context;
      if (!reported.pool) reported.pool = options_.approved->kv_tokens;
      if (!reported.slots)
        reported.slots = std::min<std::uint64_t>(options_.approved->max_sequences, 1U << 20U);
    }
    std::vector<std::string> unsaid;
    found_.terms = make_terms(within_envelope(make_terms(options_.limits, kind, reported, unsaid)),
                              kind, reported, found_.assumptions);
    if (found_.terms.capacity.pool == Tokens{}) co_return stranger("does not say what it holds");
    co_return std::move(found_);
  }

  const Options& options_;
  net::Upstream& upstream_;
  net::Waiter& waiter_;
  Discovery found_;
  int status_ = 0;
};

}  // namespace

Task<Found<Discovery>> discover(const Options& options, net::Upstream& upstream,
                                net::Waiter& waiter) {
  Inquiry inquiry(options, upstream, waiter);
  co_return co_await inquiry.run();
}

}  // namespace oomless::gateway
