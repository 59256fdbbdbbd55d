#include "gateway/request/token_count.h"

#include <algorithm>
#include <span>

#include "gateway/request/media_count.h"
#include "gateway/request/prompt_bound.h"
#include "gateway/telemetry/log.h"

namespace oomless::gateway {
namespace {

using engine::most_tokens_in;
using net::Io;
using net::Task;
using protocol::Request;

/// A text longer than this is counted in pieces first, to learn cheaply that it cannot fit.
constexpr std::size_t piece_bytes = std::size_t{1} << 20U;

/// Cutting a text changes its count by less than this at each cut.
constexpr Tokens tokens_per_cut{64};

/// What a chat template is assumed to add, beyond the JSON that it replaces.
constexpr Tokens template_overhead{256};
constexpr Tokens tools_overhead{1024};

/// What bounds reserve in vain is at most the pool over this, with every slot busy.
constexpr std::uint64_t pool_per_slack = 8;

std::vector<PromptSize> bound_prompts(const EffectiveLimits& limits, const Request& request) {
  const Tokens unseen = request.has_history
                            ? limits.engine_window
                            : limits.image_tokens.value_or(limits.engine_window) * request.media;
  const auto bound = [&](Tokens tokens) {
    return PromptSize{tokens + unseen, PromptSize::Is::at_most};
  };
  if (request.prompts.empty()) {
    const Tokens whole =
        request.is_ascii ? Tokens{request.body.size()} : most_tokens_in(request.body);
    return {bound(whole - Tokens{request.media_bytes} +
                  (request.has_tools ? tools_overhead : template_overhead))};
  }
  std::vector<PromptSize> sizes;
  sizes.reserve(request.prompts.size());
  const Tokens query =
      request.query.empty() ? Tokens{} : most_tokens_in(request.query) + template_overhead;
  for (const std::string_view prompt : request.prompts)
    sizes.push_back(bound(most_tokens_in(prompt) + query));
  return sizes;
}

/// Whether the bound is all that is needed: it is far from both the window and a full pool.
bool has_room_to_spare(const Backend& backend, const Request& request, Tokens bound) {
  const EffectiveLimits& limits = backend.limits;
  const Tokens free = limits.capacity.pool - backend.scheduler.ledger().reserved().cells;
  return bound + request.limit.value_or(Tokens{1}) <= limits.window && bound <= free / 2 &&
         backend.scheduler.waiting() == 0;
}

PromptBound bound_from_earlier_turn(const Backend& backend, const Request& request) {
  const EffectiveLimits& limits = backend.limits;
  if (!limits.counting.overhead) return {};
  return bound_prompt(request, *limits.counting.overhead, backend.prompt_sizes,
                      limits.capacity.pool / (pool_per_slack * limits.capacity.slots));
}

/// Whether the request would be admitted and answered just the same after an exact count.
bool is_close_enough(const Backend& backend, const Request& request, const PromptBound& bound) {
  const Tokens free = backend.limits.capacity.pool - backend.scheduler.ledger().reserved().cells;
  // A chat must not be taken for a long prompt, which is paced.
  const bool may_seem_long = bound.known == Tokens{} && bound.added > admission::short_prompt;
  return !may_seem_long && bound.total() < free && backend.scheduler.waiting() == 0 &&
         can_stand_in(backend.limits, request, bound.total());
}

/// The calls that count one request, under one deadline.
class TokenCounter {
 public:
  TokenCounter(Backend& backend, Exchange& exchange)
      : backend_(backend), exchange_(exchange), deadline_(Clock::now() + count_timeout) {}

  Task<HttpResult<std::string>> ask(std::string_view target, std::string_view body) {
    Io<net::Upstream::Reply> reply =
        co_await backend_.upstream.call_kept_alive(exchange_.waiter(), target, body, deadline_);
    if (!reply) co_return exchange_.unreachable(reply.error());
    if (reply->status == 503) co_return not_ready("the engine is loading its model");
    if (reply->status != 200)
      co_return engine_error(reply->status, std::move(reply->body), backend_.limits.window);
    co_return std::move(reply->body);
  }

  /// `prompt` is JSON: a string, or a list of tokens and strings.
  Task<HttpResult<PromptSize>> size(const engine::Tokenizer& tokenizer, std::string_view prompt) {
    if (prompt.size() > piece_bytes) {
      const HttpResult<Tokens> least = co_await count_until_full(tokenizer, prompt);
      if (!least) co_return Rejection(least.error());
      if (*least >= backend_.limits.window) co_return PromptSize{*least, PromptSize::Is::at_least};
    }
    const HttpResult<Tokens> count = co_await tokenize(tokenizer, prompt);
    if (!count) co_return Rejection(count.error());
    co_return PromptSize{*count};
  }

  [[nodiscard]] Instant deadline() const { return deadline_; }

 private:
  Task<HttpResult<Tokens>> tokenize(const engine::Tokenizer& tokenizer, std::string_view prompt) {
    const engine::HttpCall call = tokenizer.tokenize(prompt);
    const HttpResult<std::string> reply = co_await ask(call.route, call.body);
    if (!reply) co_return Rejection(reply.error());
    const std::optional<Tokens> count = tokenizer.read_count(*reply);
    if (!count) co_return upstream_failed("did not count the prompt");
    co_return *count;
  }

  /// A lower bound, which stops growing once it has passed the window.
  Task<HttpResult<Tokens>> count_until_full(const engine::Tokenizer& tokenizer,
                                            std::string_view prompt) {
    Tokens least;
    std::string text = json::to_text(prompt);
    for (json::Items item(prompt); item.next();) {
      text += json::to_text(item.value());
      least += Tokens{json::is_number(item.value()) ? 1U : 0U};
    }
    for (std::size_t at = 0; at < text.size() && least < backend_.limits.window;
         at += piece_bytes) {
      const std::string piece = json::quote(std::string_view(text).substr(at, piece_bytes));
      const HttpResult<Tokens> count = co_await tokenize(tokenizer, piece);
      if (!count) co_return count;
      least += *count - tokens_per_cut;
    }
    co_return least;
  }

  Backend& backend_;
  Exchange& exchange_;
  Instant deadline_;
};

using PromptSizes = std::vector<PromptSize>;

Task<HttpResult<PromptSizes>> count_each_prompt(TokenCounter& counter,
                                                const engine::Tokenizer& tokenizer,
                                                std::span<const std::string_view> prompts) {
  PromptSizes sizes;
  for (const std::string_view prompt : prompts) {
    const HttpResult<PromptSize> size = co_await counter.size(tokenizer, prompt);
    if (!size) co_return Rejection(size.error());
    sizes.push_back(*size);
  }
  co_return sizes;
}

Task<HttpResult<PromptSizes>> count_chat(TokenCounter& counter, const engine::Tokenizer& tokenizer,
                                         std::string_view chat) {
  const HttpResult<std::string> rendered = co_await counter.ask(tokenizer.template_route, chat);
  if (!rendered) co_return Rejection(rendered.error());
  const std::string_view prompt = json::member(*rendered, tokenizer.prompt_field);
  if (prompt.empty()) co_return upstream_failed("did not apply its chat template");
  co_return co_await count_each_prompt(counter, tokenizer, std::span(&prompt, 1));
}

/// Releases differ in what they can count, and the request itself will be told what is wrong.
HttpResult<PromptSizes> bound_after(const ApiError& error, const EffectiveLimits& limits,
                                    const Request& request) {
  if (error.code != "engine_error") return Rejection(error);
  return bound_prompts(limits, request);
}

Task<HttpResult<PromptSizes>> count_converted(TokenCounter& counter,
                                              const engine::TokenCounting& counting,
                                              const EffectiveLimits& limits,
                                              const Request& request) {
  const std::optional<std::string> chat = counting.as_chat(request);
  if (!chat) co_return bound_prompts(limits, request);
  const HttpResult<PromptSizes> sizes = co_await count_chat(counter, *counting.tokenizer, *chat);
  co_return sizes ? sizes : bound_after(sizes.error(), limits, request);
}

/// The engine trims such a prompt, so no size refuses it.
Task<HttpResult<PromptSizes>> count_longest(TokenCounter& counter,
                                            const engine::TokenCounting& counting,
                                            const EffectiveLimits& limits, const Request& request) {
  const std::string prompt = counting.longest_prompt(request);
  const HttpResult<PromptSize> size = co_await counter.size(*counting.tokenizer, prompt);
  if (!size) co_return bound_after(size.error(), limits, request);
  const Tokens most = size->is == PromptSize::Is::exact ? size->tokens : limits.engine_window;
  co_return PromptSizes(
      1, PromptSize{most, can_stand_in(limits, request, most) ? PromptSize::Is::close_bound
                                                              : PromptSize::Is::at_most});
}

Task<HttpResult<PromptSizes>> count_by_route(TokenCounter& counter,
                                             const engine::TokenCounting& counting,
                                             const EffectiveLimits& limits,
                                             const Request& request) {
  const HttpResult<std::string> reply = co_await counter.ask(counting.route, request.body);
  if (!reply && limits.counting.has_counting_routes) co_return Rejection(reply.error());
  if (!reply) co_return bound_after(reply.error(), limits, request);
  const std::optional<std::uint64_t> count = json::to_count(json::member(*reply, counting.field));
  if (!count) co_return bound_prompts(limits, request);
  const bool includes_media = limits.counting.has_counting_routes && has_only_inline_media(request);
  co_return PromptSizes(1, PromptSize{.tokens = Tokens{*count}, .includes_media = includes_media});
}

Task<HttpResult<PromptSizes>> count_in_its_way(TokenCounter& counter,
                                               const engine::TokenCounting& counting,
                                               const EffectiveLimits& limits,
                                               const Request& request) {
  if (counting.tokenizer == nullptr ||
      (limits.counting.has_counting_routes && !counting.route.empty()))
    return count_by_route(counter, counting, limits, request);
  if (counting.as_chat != nullptr) return count_converted(counter, counting, limits, request);
  if (counting.longest_prompt != nullptr) return count_longest(counter, counting, limits, request);
  if (request.prompts.empty()) return count_chat(counter, *counting.tokenizer, request.body);
  return count_each_prompt(counter, *counting.tokenizer, request.prompts);
}

Task<HttpResult<PromptSizes>> ask_engine(Backend& backend, Exchange& exchange,
                                         const engine::TokenCounting& counting,
                                         const Request& request) {
  TokenCounter counter(backend, exchange);
  Semaphore::Permit permit(request.body.size() > piece_bytes ? backend.large_counts
                                                             : backend.small_counts);
  const Io<> waited = co_await permit.acquire(1, exchange.waiter(), counter.deadline());
  if (!waited) co_return exchange.unreachable(waited.error());
  co_return co_await count_in_its_way(counter, counting, backend.limits, request);
}

/// Adds the images and sounds to `text`, the size of the rest, where that changes no answer.
Task<> add_media_tokens(Backend& backend, Exchange& exchange, const engine::MediaProbe& probe,
                        const Request& request, PromptSize& text) {
  const EffectiveLimits& limits = backend.limits;
  if (limits.image_tokens || text.tokens >= limits.window) co_return;
  const std::optional<Tokens> media = co_await count_media_tokens(
      backend, exchange.waiter(), probe, request, Clock::now() + limits.media_count_timeout);
  if (media && can_stand_in(limits, request, text.tokens + *media))
    text = {text.tokens + *media, PromptSize::Is::close_bound, text.key, /*includes_media=*/true};
}

}  // namespace

Task<HttpResult<std::vector<PromptSize>>> count_prompt_tokens(Backend& backend, Exchange& exchange,
                                                              const Request& request,
                                                              bool allows_close_bound) {
  const std::optional<engine::TokenCounting> counting = backend.protocol().token_counting(request);
  if (!counting || !counting->is_required) {
    PromptSizes bounds = bound_prompts(backend.limits, request);
    if (!counting || (backend.limits.engine_window == backend.limits.window &&
                      has_room_to_spare(backend, request, bounds.front().tokens)))
      co_return bounds;
  }
  const PromptBound bound = bound_from_earlier_turn(backend, request);
  const PromptSize bounded{bound.total(), PromptSize::Is::close_bound, bound.key,
                           /*includes_media=*/true};
  if (allows_close_bound && is_close_enough(backend, request, bound))
    co_return PromptSizes(1, bounded);

  HttpResult<PromptSizes> sizes = co_await ask_engine(backend, exchange, *counting, request);
  if (!sizes || sizes->size() > 1 || sizes->front().is != PromptSize::Is::exact) co_return sizes;
  PromptSize& size = sizes->front();
  size.key = bound.key;
  if (request.media == 0 || size.includes_media) {
    note_prompt_size(backend, bounded, size.tokens);
  } else if (counting->media_probe != nullptr) {
    co_await add_media_tokens(backend, exchange, *counting->media_probe, request, size);
  }
  co_return sizes;
}

void note_prompt_size(Backend& backend, const PromptSize& counted, Tokens reported) {
  if (counted.key) backend.prompt_sizes.insert(*counted.key, reported);
  if (counted.is != PromptSize::Is::close_bound || reported <= counted.tokens ||
      !backend.limits.counting.overhead)
    return;
  backend.limits.counting.overhead.reset();
  log_warning(fmt::format(
      "a prompt took {} tokens, above its bound of {}, so the engine now counts each one",
      reported.value, counted.tokens.value));
}

}  // namespace oomless::gateway
