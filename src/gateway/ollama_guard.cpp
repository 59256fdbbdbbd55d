#include "gateway/ollama_guard.h"

#include <algorithm>

#include "base/text.h"
#include "gateway/old_ollama.h"
#include "protocol/openai/events.h"

namespace oomless::gateway {
namespace {

using engine::openai::Request;
using net::Io;

constexpr Duration context_lifetime = std::chrono::minutes(1);
constexpr std::size_t max_contexts = 64;
constexpr std::int64_t usual_batch = 512;

std::string model_of(const Request& request) {
  return json::to_text(json::member(request.body, "model"));
}

/// A limit of which Ollama itself takes no notice.
std::optional<Tokens> ignored_limit(const Request& request) {
  const auto asked = json::to_integer(json::member(request.body, "max_completion_tokens"));
  if (is_ollamas(request.api) || request.limit || asked <= 0) return std::nullopt;
  return Tokens{static_cast<std::uint64_t>(*asked)};
}

/// Zero where it is not known.
Tokens known_context(const Backend& backend, const std::string& model) {
  const auto found = backend.contexts.find(model);
  return found != backend.contexts.end() && Clock::now() - found->second.seen < context_lifetime
             ? found->second.size
             : Tokens{};
}

}  // namespace

Granted<> check_options(const Options& options, const Backend& backend, const Request& request) {
  TRY(check_output_cap(backend.terms, "max_completion_tokens", ignored_limit(request)));
  const std::string_view given = json::member(request.body, "options");
  const auto number = [&](std::string_view name) {
    return parse_number<double>(json::member(given, name)).value_or(0);
  };
  if (number("num_batch") > usual_batch) {
    return invalid_request(
        fmt::format("A 'num_batch' above {} would load the model again with more memory.",
                    usual_batch),
        "num_batch");
  }
  const Tokens context = scaled(Tokens{1}, std::max(number("num_ctx"), 0.0));
  const std::string model = model_of(request);
  const std::optional<Tokens>& cap = options.limits.max_context;
  const Tokens allowed =
      cap.value_or(std::max(backend.terms.window, known_context(backend, model)));
  if (context <= allowed || (!cap && options.context_fits && options.context_fits(model, context)))
    return {};
  return invalid_request(fmt::format("'num_ctx' is {}, which would load the model again with more "
                                     "memory than is known to be there. Up to {} is allowed.",
                                     context.value, allowed.value),
                         "num_ctx");
}

net::Task<Granted<>> check_fit(const Options& options, Backend& backend, Exchange& exchange,
                               const Request& request, std::span<const PromptSize> bounds,
                               std::optional<Tokens>& limit) {
  if (is_ollamas(request.api)) co_return Granted<>();
  if (const std::optional<Tokens> asked = ignored_limit(request))
    limit = std::min(limit.value_or(Tokens::max()), *asked);
  const Tokens cap = options.limits.max_context.value_or(Tokens::max());
  const std::string model = model_of(request);
  const Tokens output = limit.value_or(request.limit.value_or(Tokens::max()));
  const Tokens bound = std::ranges::max(bounds, {}, &PromptSize::tokens).tokens;
  if (bound + output <= std::min(known_context(backend, model), cap)) co_return Granted<>();

  const engine::ollama::Rehearsal rehearsal = engine::ollama::rehearsal_of(request);
  Io<net::Upstream::Reply> read = co_await backend.upstream.call(
      exchange.waiter(), rehearsal.target, rehearsal.body, Clock::now() + engine_silence_timeout);
  if (!read) co_return exchange.unreachable(read.error());
  const Io<net::Upstream::Reply> running = co_await backend.upstream.call(
      exchange.waiter(), "/api/ps", "", Clock::now() + count_timeout);
  if (!running) co_return exchange.unreachable(running.error());
  const std::optional<Tokens> loaded = engine::ollama::loaded_context(running->body, model);
  if (backend.contexts.size() == max_contexts) backend.contexts.clear();
  if (loaded) backend.contexts[model] = {*loaded, Clock::now()};
  const Tokens window = std::min(loaded.value_or(backend.terms.window), cap);
  if (read->status != 200) co_return engine_error(read->status, std::move(read->body), window);
  if (writes_nothing(request.api)) co_return Granted<>();

  const Tokens prompt =
      engine::openai::read_usage(read->body).value_or(engine::openai::Usage{}).prompt +
      rehearsal.margin;
  if (prompt >= window)
    co_return too_long(window,
                       fmt::format("your prompt has about {} tokens. Shorten it", prompt.value),
                       "messages");
  // Beyond its context it would drop the start of the prompt, and write on.
  if (output > window - prompt) limit = window - prompt;
  co_return Granted<>();
}

}  // namespace oomless::gateway
