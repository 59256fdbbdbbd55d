#include "gateway/request/media_count.h"

#include <algorithm>

#include "base/text.h"
#include "protocol/media.h"

namespace oomless::gateway {
namespace {

using net::Io;
using net::Task;

/// The text on either side of an image is tokenized apart, and not across the marker.
constexpr Tokens tokens_around_media{8};

PromptKey key_of(std::string_view kind, std::string_view text) {
  net::Sha256 hash;
  hash.add(kind);
  hash.add(text);
  return hash.digest();
}

/// An image's tokens depend on its width and height alone. In a PNG those end the first 24 bytes,
/// so all screenshots of one size share a key.
PromptKey key_of_media(std::string_view base64) {
  constexpr std::string_view png_start = "iVBORw0KGgoAAAANSUhEUg";
  constexpr std::size_t png_header = 32;
  const auto is_base64 = [](char c) { return is_letter(c) || is_digit(c) || c == '+' || c == '/'; };
  const std::string_view header = base64.substr(0, png_header);
  const bool is_png = header.starts_with(png_start) && std::ranges::all_of(header, is_base64);
  return key_of("media:", is_png ? header : base64);
}

/// Tokenizers split letters from digits, so each character is a token.
std::string text_beyond(Tokens size) {
  std::string text;
  while (text.size() <= size.value) text += "q7";
  return text;
}

class MediaCounter {
 public:
  MediaCounter(Backend& backend, net::Waiter& waiter, const engine::MediaProbe& probe,
               Instant deadline)
      : backend_(backend), waiter_(waiter), probe_(probe), deadline_(deadline) {}

  Task<std::optional<Tokens>> size(std::string base64) {
    const PromptKey key = key_of_media(base64);
    if (const std::optional<Tokens> known = backend_.prompt_sizes.find(key)) co_return known;
    if (++probes_ > max_media_probes) co_return std::nullopt;
    Semaphore::Permit permit(backend_.media_counts);
    const Io<> waited = co_await permit.acquire(1, waiter_, deadline_);
    if (!waited) co_return std::nullopt;
    if (const std::optional<Tokens> known = backend_.prompt_sizes.find(key)) co_return known;

    const std::string marker = backend_.limits.counting.media_marker;
    const Tokens too_long = backend_.limits.engine_window + engine::most_tokens_in(marker);
    const std::string text = marker + text_beyond(too_long);
    const std::optional<Tokens> text_size = co_await count_text(text);
    // A probe that fitted the window would run, with no reservation.
    if (text_size < too_long) co_return std::nullopt;
    const engine::HttpCall call = probe_.call(text, base64);
    const std::string reply = co_await ask(call);
    const std::optional<Tokens> refused = probe_.read_refused_size(reply);
    if (!refused) co_return std::nullopt;
    const Tokens tokens = *refused + tokens_around_media - *text_size;
    backend_.prompt_sizes.insert(key, tokens);
    co_return tokens;
  }

 private:
  Task<std::optional<Tokens>> count_text(std::string_view text) {
    const PromptKey key = key_of("text:", text);
    if (const std::optional<Tokens> known = backend_.prompt_sizes.find(key)) co_return known;
    const engine::HttpCall call = probe_.tokenizer->tokenize(json::quote(text));
    const std::string reply = co_await ask(call);
    const std::optional<Tokens> count = probe_.tokenizer->read_count(reply);
    if (count) backend_.prompt_sizes.insert(key, *count);
    co_return count;
  }

  /// The body of the reply, whatever its status, or nothing.
  Task<std::string> ask(const engine::HttpCall& call) {
    Io<net::Upstream::Reply> reply =
        co_await backend_.upstream.call_kept_alive(waiter_, call.route, call.body, deadline_);
    co_return reply ? std::move(reply->body) : "";
  }

  Backend& backend_;
  net::Waiter& waiter_;
  const engine::MediaProbe& probe_;
  Instant deadline_;
  std::size_t probes_ = 0;
};

}  // namespace

bool has_only_inline_media(const protocol::Request& request) {
  return request.media_parts.size() == request.media &&
         std::ranges::all_of(request.media_parts, [](std::string_view part) {
           return protocol::inline_media(part).has_value();
         });
}

Task<std::optional<Tokens>> count_media_tokens(Backend& backend, net::Waiter& waiter,
                                               const engine::MediaProbe& probe,
                                               const protocol::Request& request, Instant deadline) {
  if (backend.limits.counting.media_marker.empty() || request.media_parts.size() != request.media)
    co_return std::nullopt;
  MediaCounter counter(backend, waiter, probe, deadline);
  Tokens total;
  for (const std::string_view part : request.media_parts) {
    std::optional<std::string> base64 = protocol::inline_media(part);
    if (!base64) co_return std::nullopt;
    const std::optional<Tokens> size = co_await counter.size(std::move(*base64));
    if (!size) co_return std::nullopt;
    total += *size;
  }
  co_return total;
}

}  // namespace oomless::gateway
