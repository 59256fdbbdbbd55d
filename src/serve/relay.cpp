#include "serve/relay.h"

#include "base/text.h"
#include "engine/openai/assembler.h"
#include "engine/openai/events.h"
#include "serve/counting.h"

namespace oomless::serve {
namespace {

using admission::Progress;
using engine::openai::Event;
using net::Fault;
using net::Io;
using net::Task;

/// A whole reply up to this size is searched for its usage.
constexpr std::size_t searched_reply_bytes = std::size_t{1} << 20U;

Instant silence_deadline() { return Clock::now() + engine_silence_timeout; }

Refused lost(Fault fault) {
  if (fault == Fault::interrupted) return client_left();
  if (fault == Fault::timeout) return upstream_failed("fell silent");
  return upstream_failed(fault == Fault::closed ? "closed the connection" : "sent a broken reply");
}

void remove_header(net::Headers& headers, std::string_view name) {
  std::erase_if(headers, [&](const net::Header& h) { return equal_ignoring_case(h.name, name); });
}

class Relay {
 public:
  Relay(Exchange& exchange, Errand& errand, net::Connection& engine)
      : exchange_(exchange), errand_(errand), engine_(engine) {}

  Task<Granted<>> run(const Upstream& upstream) {
    const net::Head& request = exchange_.head();
    net::Headers headers = net::end_to_end_headers(request);
    if (errand_.ticket != nullptr) remove_header(headers, "Accept-Encoding");
    const std::string_view body = errand_.body ? *errand_.body : exchange_.body();
    const std::string head =
        upstream.format_head(request.method, errand_.target, std::move(headers), body.size());
    const Io<> sent = co_await engine_.write(head, body, write_patience);
    errand_.body.reset();
    exchange_.drop_body();
    // An engine that closes early may have answered first.
    if (!sent && sent.error() != Fault::closed) co_return lost(sent.error());

    const auto kind =
        request.method == "HEAD" ? net::MessageKind::response_to_head : net::MessageKind::response;
    while (reply_.status < 200) {
      Io<net::Head> reply = co_await engine_.read_head(kind, silence_deadline());
      if (!reply) co_return lost(reply.error());
      reply_ = std::move(*reply);
    }
    if (reply_.status == 200 && is_event_stream(reply_.headers)) co_return co_await relay_events();
    co_return co_await relay_bytes();
  }

 private:
  Task<Granted<>> relay_bytes() {
    std::string kept;
    for (std::string piece; !engine_.body_has_ended(); piece.clear()) {
      const Io<> read = co_await engine_.read_some_body(piece, silence_deadline());
      if (!read) co_return lost(read.error());
      if (errand_.api && kept.size() < searched_reply_bytes) kept += piece;
      begin(reply_.content_length);
      const Granted<> sent = co_await exchange_.send(piece);
      if (!sent) co_return sent;
    }
    begin(reply_.content_length);
    if (reply_.status >= 400) exchange_.record().outcome = "engine_error";
    usage_ = engine::openai::read_usage(kept);
    if (reply_.status == 200) note_finished();
    co_return co_await exchange_.end();
  }

  Task<Granted<>> relay_events() {
    if (errand_.assemble) assembler_.emplace(*errand_.api);
    std::string stream;
    std::string out;
    Granted<> taken;
    while (taken && !is_done_ && !engine_.body_has_ended()) {
      const Io<> read = co_await engine_.read_some_body(stream, silence_deadline());
      taken = take_events(stream, out);
      if (taken && !is_done_ && !read) taken = lost(read.error());
      if (out.empty()) continue;
      begin(std::nullopt);
      const Granted<> sent = co_await exchange_.send(out);
      if (!sent) co_return sent;
      out.clear();
    }
    if (!taken) co_return taken;
    if (!is_done_ && errand_.api) co_return upstream_failed("ended its stream early");
    note_finished();
    if (!assembler_) {
      begin(std::nullopt);
      co_return co_await exchange_.end();
    }
    net::Headers headers = net::end_to_end_headers(reply_);
    remove_header(headers, "Content-Type");
    headers.push_back({"Content-Type", "application/json; charset=utf-8"});
    const std::string whole = assembler_->reply();
    co_await exchange_.reply(reply_.status, std::move(headers), whole);
    co_return Granted<>();
  }

  /// Moves the complete events of `stream` to `out`, or to the assembler.
  Granted<> take_events(std::string& stream, std::string& out) {
    std::string_view rest = stream;
    while (const std::optional<Event> event = engine::openai::take_event(rest)) {
      if (event->type == Event::Type::error && errand_.api) {
        return engine_error(engine::openai::error_status(*event), std::string(event->data));
      }
      note(*event);
      if (assembler_ && event->type == Event::Type::content) {
        assembled_ += Bytes{event->data.size()};
        if (!assembler_->add(event->data)) return lost(Fault::malformed);
      }
      const bool is_dropped = event->type == Event::Type::progress && errand_.drop_progress;
      if (!assembler_ && !is_dropped) out += event->text;
    }
    stream.erase(0, stream.size() - rest.size());
    if (Bytes{stream.size()} + assembled_ > max_reply) return upstream_failed("sent too much");
    return {};
  }

  void note(const Event& event) {
    is_done_ |= event.type == Event::Type::done;
    if (event.usage && event.type == Event::Type::content) usage_ = event.usage;
    if (!errand_.api || progress_ == Progress::decoding) return;
    if (event.type != Event::Type::content && event.type != Event::Type::progress) return;
    const Instant now = Clock::now();
    progress_ = event.type == Event::Type::content ? Progress::decoding : Progress::prefilling;
    if (progress_ == Progress::decoding) exchange_.record().first_token = now - exchange_.arrival();
    errand_.ticket->note_progress(progress_, now);
  }

  void note_finished() {
    if (errand_.ticket == nullptr) return;
    std::optional<Tokens> cells;
    if (usage_ && errand_.one_sequence) {
      cells = usage_->prompt + usage_->output;
      exchange_.record().prompt = usage_->prompt;
    }
    if (usage_) exchange_.record().output = usage_->output;
    errand_.ticket->note_finished(cells, Clock::now());
  }

  void begin(std::optional<std::uint64_t> length) {
    if (exchange_.has_begun()) return;
    exchange_.begin(reply_.status, net::end_to_end_headers(reply_), length);
  }

  Exchange& exchange_;
  Errand& errand_;
  net::Connection& engine_;
  net::Head reply_;
  std::optional<engine::openai::Assembler> assembler_;
  Bytes assembled_;
  std::optional<engine::openai::Usage> usage_;
  Progress progress_ = Progress::sent;
  bool is_done_ = false;
};

}  // namespace

Task<Granted<>> relay(Gateway& gateway, Exchange& exchange, Errand errand) {
  Io<net::Socket> socket = co_await gateway.upstream.connect(exchange.waiter(), silence_deadline());
  if (!socket) co_return unreachable(socket.error());
  net::Connection engine(std::move(*socket), exchange.waiter());
  Relay carrier(exchange, errand, engine);
  const Granted<> result = co_await carrier.run(gateway.upstream);
  if (!result && result.error().status == client_left_status && errand.ticket != nullptr) {
    // The engine works on until it notices. It closes its own end only after it has stopped.
    exchange.watch_client(false);
    co_await engine.close_and_wait(silence_deadline());
  }
  co_return result;
}

}  // namespace oomless::serve
