#include "serve/counting.h"

#include <algorithm>

#include "engine/openai/json_text.h"

namespace oomless::serve {
namespace {

using engine::openai::Api;
using engine::openai::Request;
using net::Io;
using net::Task;

/// A text longer than this is counted in pieces first, to learn cheaply that it cannot fit.
constexpr std::size_t piece_bytes = std::size_t{1} << 20U;

/// Cutting a text changes its count by less than this at each cut.
constexpr Tokens tokens_per_cut{64};

/// What a generic engine's chat template is assumed to add, beyond the JSON that it replaces.
constexpr Tokens template_allowance{256};

Tokens count_items(std::string_view array) {
  Tokens count;
  for (json::Items items(array); items.next();) ++count.value;
  return count;
}

/// A byte is at most one token, but Unicode normalisation can first double the bytes beyond ASCII.
Tokens most_tokens_in(std::string_view text) {
  const auto beyond_ascii = std::ranges::count_if(text, [](unsigned char c) { return c > 0x7F; });
  return {text.size() + static_cast<std::size_t>(beyond_ascii)};
}

std::vector<PromptSize> bound_prompts(const Terms& terms, const Request& request) {
  const auto bound = [&](Tokens tokens) {
    return PromptSize{request.has_media ? terms.window : tokens, PromptSize::Is::at_most};
  };
  if (request.api == Api::chat) return {bound(most_tokens_in(request.body) + template_allowance)};
  std::vector<PromptSize> sizes;
  sizes.reserve(request.prompts.size());
  for (const std::string_view prompt : request.prompts)
    sizes.push_back(bound(most_tokens_in(prompt)));
  return sizes;
}

class Counter {
 public:
  Counter(Gateway& gateway, Exchange& exchange)
      : gateway_(gateway), waiter_(exchange.waiter()), deadline_(Clock::now() + count_timeout) {}

  Task<Granted<std::string>> ask(std::string_view target, std::string_view body) {
    Io<Upstream::Reply> reply = co_await gateway_.upstream.call(waiter_, target, body, deadline_);
    if (!reply) co_return unreachable(reply.error());
    if (reply->status == 503) co_return not_ready("the engine is loading its model");
    if (reply->status != 200) co_return engine_error(reply->status, std::move(reply->body));
    co_return std::move(reply->body);
  }

  /// `prompt` is JSON: a string, or a list of tokens and strings.
  Task<Granted<PromptSize>> size(std::string_view prompt) {
    if (prompt.size() > piece_bytes) {
      const Granted<Tokens> least = co_await count_until_full(prompt);
      if (!least) co_return Refused(least.error());
      if (*least >= gateway_.terms.window) co_return PromptSize{*least, PromptSize::Is::at_least};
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
    for (std::size_t at = 0; at < text.size() && least < gateway_.terms.window; at += piece_bytes) {
      const std::string piece = json::quote(std::string_view(text).substr(at, piece_bytes));
      const Granted<Tokens> count = co_await tokenize(piece);
      if (!count) co_return count;
      least += *count - tokens_per_cut;
    }
    co_return least;
  }

  Gateway& gateway_;
  net::Waiter& waiter_;
  Instant deadline_;
};

}  // namespace

Refused unreachable(net::Fault fault) {
  return fault == net::Fault::interrupted ? client_left() : not_ready("the engine does not answer");
}

Task<Granted<std::vector<PromptSize>>> size_prompts(Gateway& gateway, Exchange& exchange,
                                                    const Request& request) {
  if (gateway.options.engine == engine::Kind::generic) {
    co_return bound_prompts(gateway.terms, request);
  }
  Counter counter(gateway, exchange);
  Allowance::Share turn(request.body.size() > piece_bytes ? gateway.large_counts
                                                          : gateway.small_counts);
  const Io<> waited = co_await turn.wait_for(1, exchange.waiter(), counter.deadline());
  if (!waited) co_return unreachable(waited.error());

  Granted<std::string> templated;
  std::vector<std::string_view> prompts = request.prompts;
  if (request.api == Api::chat) {
    templated = co_await counter.ask("/apply-template", request.body);
    if (!templated) co_return Refused(templated.error());
    prompts.push_back(json::member(*templated, "prompt"));
    if (prompts.front().empty()) co_return upstream_failed("did not apply its chat template");
  }
  std::vector<PromptSize> sizes;
  for (const std::string_view prompt : prompts) {
    const Granted<PromptSize> size = co_await counter.size(prompt);
    if (!size) co_return Refused(size.error());
    sizes.push_back(*size);
  }
  co_return sizes;
}

}  // namespace oomless::serve
