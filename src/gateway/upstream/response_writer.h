#pragma once

#include <memory>
#include <optional>
#include <string>

#include "admission/ticket.h"
#include "engine/protocol/discovery.h"
#include "gateway/http/exchange.h"
#include "protocol/openai/assembler.h"
#include "protocol/splice/splicer.h"

namespace oomless::gateway {

/// Turns the engine's events into the client's response, and reports their progress to the ticket.
/// It lasts over all the streams that one answer takes.
class ResponseWriter {
 public:
  struct Mode {
    /// Null for a request that was not parsed. Otherwise a stream is complete only with a last
    /// event.
    const protocol::Endpoint* endpoint = nullptr;
    bool assemble = false;       ///< The client wants the stream as one reply.
    bool drop_progress = false;  ///< The gateway asked for progress, not the client.
    bool tracks_tail = false;    ///< See `has_held_back_tail`.
    bool holds_whole = false;    ///< A reply that is not a stream is kept until `finish`.
  };

  /// `ticket` is null for a request that needs no admission.
  ResponseWriter(Exchange& exchange, admission::Ticket* ticket, const Mode& mode);

  /// From now on the answer may take several streams. `request` outlives it.
  void splice(const protocol::Request& request,
              std::unique_ptr<protocol::SpliceExtension> extension) {
    splicer_ = std::make_unique<protocol::Splicer>(request, std::move(extension));
  }

  /// Another request goes to the engine.
  void begin_attempt() { has_diverged_ = false; }

  /// A stream begins, with these headers.
  void open(net::Headers headers);
  [[nodiscard]] HttpResult<> take(const protocol::Event& event);

  /// Passes on what has been taken.
  void deliver();

  /// Ends the response, if it is made of events or has been held.
  [[nodiscard]] HttpResult<> finish();

  /// For a reply that is not a stream, and is passed on as it is.
  void note_bytes(Instant now);
  void note_whole(std::string_view reply) { usage_ = engine::reply_parser().read_usage(reply); }

  /// For one with status 200, where the mode `holds_whole`.
  void hold_whole(net::Headers headers, std::string reply);

  [[nodiscard]] const Mode& mode() const { return mode_; }
  [[nodiscard]] admission::Ticket* ticket() const { return ticket_; }
  [[nodiscard]] protocol::Splicer* splicer() const { return splicer_.get(); }

  // Of the latest stream.
  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] const std::optional<protocol::Usage>& usage() const { return usage_; }
  [[nodiscard]] Tokens output() const {
    return usage_ && usage_->output > Tokens{} ? usage_->output : events_;
  }
  [[nodiscard]] bool has_diverged() const { return has_diverged_; }

  /// Whether it was stopped by its limit with tokens that it never showed. That takes a stream with
  /// the usage in each event.
  [[nodiscard]] bool has_held_back_tail() const { return was_limited_ && shown_ < output(); }

 private:
  void note_shown(const protocol::Event& event);
  [[nodiscard]] HttpResult<> add(std::string_view head, std::string_view data);

  Exchange& exchange_;
  admission::Ticket* ticket_;
  Mode mode_;
  std::optional<net::Headers> headers_;
  std::optional<protocol::openai::Assembler> assembler_;
  std::unique_ptr<protocol::Splicer> splicer_;
  std::string undelivered_;
  Instant last_delivery_ = exchange_.arrival();
  Bytes assembled_;
  std::optional<protocol::Usage> usage_;
  Tokens events_;
  Tokens shown_;  ///< The output, as of the last event that had any.
  admission::Progress progress_ = admission::Progress::sent;
  bool has_advanced_ = false;  ///< Since the last report to the ticket.
  bool is_whole_ = false;
  bool is_continued_ = false;
  bool has_diverged_ = false;
  bool was_limited_ = false;
  bool ends_with_done_ = false;
  bool is_holding_whole_ = false;
};

}  // namespace oomless::gateway
