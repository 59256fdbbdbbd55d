#include "gateway/counting.h"

#include <algorithm>

#include "base/json_string.h"
#include "engine/engines.h"

namespace oomless::gateway {
namespace {

using engine::openai::Api;
using engine::openai::Request;
using net::Io;
using net::Task;

/// A text longer than this is counted in pieces first, to learn cheaply that it cannot fit.
constexpr std::size_t piece_bytes = std::size_t{1} << 20U;

/// Cutting a text changes its count by less than this at each cut.
constexpr Tokens tokens_per_cut{64};

/// What a chat template is assumed to add, beyond the JSON that it replaces.
constexpr Tokens template_allowance{256};
constexpr Tokens tools_allowance{1024};

Tokens count_items(std::string_view array) {
  Tokens count;
  for (json::Items items(array); items.next();) ++count.value;
  return count;
}

/// A byte is at most one token, but Unicode normalisation can first double the bytes beyond ASCII.
Tokens most_tokens_in(std::string_view text) {
  return {text.size() + json::count_high_bytes(text)};
}

std::vector<PromptSize> bound_prompts(const Terms& terms, const Request& request) {
  const Tokens unseen = request.has_history
                            ? terms.own_window
                            : terms.image_tokens.value_or(terms.own_window) * request.media;
  const auto bound = [&](Tokens tokens) {
    return PromptSize{tokens + unseen, PromptSize::Is::at_most};
  };
  if (request.prompts.empty()) {
    return {bound(most_tokens_in(request.body) - Tokens{request.media_bytes} +
                  (request.has_tools ? tools_allowance : template_allowance))};
  }
  std::vector<PromptSize> sizes;
  sizes.reserve(request.prompts.size());
  const Tokens query =
      request.query.empty() ? Tokens{} : most_tokens_in(request.query) + template_allowance;
  for (const std::string_view prompt : request.prompts)
    sizes.push_back(bound(most_tokens_in(prompt) + query));
  return sizes;
}

/// Whether the bound is all that is needed: it is far from both the window and a full pool.
bool has_room_to_spare(const Backend& backend, const Request& request, Tokens bound) {
  const Terms& terms = backend.terms;
  const Tokens free = terms.capacity.pool - backend.scheduler.ledger().reserved().cells;
  return bound + request.limit.value_or(Tokens{1}) <= terms.window && bound <= free / 2 &&
         backend.scheduler.waiting() == 0;
}

class Counter {
 public:
  Counter(Backend& backend, Exchange& exchange)
      : backend_(backend), exchange_(exchange), deadline_(Clock::now() + count_timeout) {}

  Task<Granted<std::string>> ask(std::string_view target, std::string_view body) {
    Io<net::Upstream::Reply> reply =
        co_await backend_.upstream.call(exchange_.waiter(), target, body, deadline_);
    if (!reply) co_return exchange_.unreachable(reply.error());
    if (reply->status == 503) co_return not_ready("the engine is loading its model");
    if (reply->status != 200)
      co_return engine_error(reply->status, std::move(reply->body), backend_.terms.window);
    co_return std::move(reply->body);
  }

  /// `prompt` is JSON: a string, or a list of tokens and strings.
  Task<Granted<PromptSize>> size(std::string_view prompt) {
    if (prompt.size() > piece_bytes) {
      const Granted<Tokens> least = co_await count_until_full(prompt);
      if (!least) co_return Refused(least.error());
      if (*least >= backend_.terms.window) co_return PromptSize{*least, PromptSize::Is::at_least};
    }
    const Granted<Tokens> count = co_await tokenize(prompt);
    if (!count) co_return Refused(count.error());
    co_return PromptSize{*count};
  }

  [[nodiscard]] Instant deadline() const { return deadline_; }

 private:
  Task<Granted<Tokens>> tokenize(std::string_view prompt) {
    const std::string body = fmt::format(R"({{"add_special":true,"content":{}}})", prompt);
    const Granted<std::string> reply = co_await ask("/tokenize", body);
    if (!reply) co_return Refused(reply.error());
    const std::string_view tokens = json::member(*reply, "tokens");
    if (!json::is_array(tokens)) co_return upstream_failed("did not count the prompt");
    co_return count_items(tokens);
  }

  /// A lower bound, which stops growing once it has passed the window.
  Task<Granted<Tokens>> count_until_full(std::string_view prompt) {
    Tokens least;
    std::string text = json::to_text(prompt);
    for (json::Items item(prompt); item.next();) {
      text += json::to_text(item.value());
      least += Tokens{json::is_number(item.value()) ? 1U : 0U};
    }
    for (std::size_t at = 0; at < text.size() && least < backend_.terms.window; at += piece_bytes) {
      const std::string piece = json::quote(std::string_view(text).substr(at, piece_bytes));
      const Granted<Tokens> count = co_await tokenize(piece);
      if (!count) co_return count;
      least += *count - tokens_per_cut;
    }
    co_return least;
  }

  Backend& backend_;
  Exchange& exchange_;
  Instant deadline_;
};

}  // namespace

Task<Granted<std::vector<PromptSize>>> size_prompts(Backend& backend, Exchange& exchange,
                                                    const Request& request) {
  const Api api = request.api;
  const bool is_llama = backend.kind == engine::Kind::llama_cpp;
  std::vector<PromptSize> sizes;
  const bool is_countable = api == Api::chat || api == Api::completion || api == Api::messages ||
                            api == Api::llama_completion;
  if (!is_llama || !is_countable) {
    sizes = bound_prompts(backend.terms, request);
    const bool can_count = engine::reserves_gpus(backend.kind) && is_countable &&
                           sizes.size() == 1 && request.media == 0;
    if (!can_count || (backend.terms.own_window == backend.terms.window &&
                       has_room_to_spare(backend, request, sizes.front().tokens)))
      co_return sizes;
  }
  Counter counter(backend, exchange);
  Allowance::Share turn(request.body.size() > piece_bytes ? backend.large_counts
                                                          : backend.small_counts);
  const Io<> waited = co_await turn.wait_for(1, exchange.waiter(), counter.deadline());
  if (!waited) co_return exchange.unreachable(waited.error());

  if (!is_llama || api == Api::messages) {
    const Granted<std::string> reply = co_await counter.ask(
        api == Api::messages ? "/v1/messages/count_tokens" : "/tokenize", request.body);
    const auto count = json::to_integer(
        reply ? json::member(*reply, api == Api::messages ? "input_tokens" : "count") : "");
    if (count > 0) co_return std::vector(1, PromptSize{Tokens{static_cast<std::uint64_t>(*count)}});
    // Releases differ in what they can count, and the request itself will be told what is wrong.
    if (!reply && reply.error().code != "engine_error") co_return Refused(reply.error());
    co_return bound_prompts(backend.terms, request);
  }
  Granted<std::string> templated;
  std::vector<std::string_view> prompts = request.prompts;
  if (api == Api::chat) {
    templated = co_await counter.ask("/apply-template", request.body);
    if (!templated) co_return Refused(templated.error());
    prompts.push_back(json::member(*templated, "prompt"));
    if (prompts.front().empty()) co_return upstream_failed("did not apply its chat template");
  }
  for (const std::string_view prompt : prompts) {
    const Granted<PromptSize> size = co_await counter.size(prompt);
    if (!size) co_return Refused(size.error());
    sizes.push_back(*size);
  }
  co_return sizes;
}

}  // namespace oomless::gateway
