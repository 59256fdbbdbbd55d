#pragma once

#include <memory>
#include <optional>
#include <string>

#include "admission/ticket.h"
#include "engine/protocol/discovery.h"
#include "gateway/http/exchange.h"
#include "protocol/openai/assembler.h"
#include "protocol/openai/splicer.h"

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
  };

  /// `ticket` is null for a request that needs no admission.
  ResponseWriter(Exchange& exchange, admission::Ticket* ticket, const Mode& mode);

  /// From now on the answer may take several streams. `request` outlives it.
  protocol::openai::Splicer& splice(const protocol::Request& request,
                                    std::unique_ptr<protocol::openai::SpliceExtension> extension) {
    splicer_ = std::make_unique<protocol::openai::Splicer>(request, std::move(extension));
    return *splicer_;
  }

  /// A stream begins, with these headers.
  void open(net::Headers headers);
  [[nodiscard]] HttpResult<> take(const protocol::Event& event);

  /// Passes on what has been taken.
  void deliver();

  /// Ends the response, if it is made of events.
  [[nodiscard]] HttpResult<> finish();

  /// For a reply that is not a stream, and is passed on as it is.
  void note_bytes(Instant now);
  void note_whole(std::string_view reply) { usage_ = engine::reply_parser().read_usage(reply); }

  [[nodiscard]] const Mode& mode() const { return mode_; }
  [[nodiscard]] admission::Ticket* ticket() const { return ticket_; }
  [[nodiscard]] protocol::openai::Splicer* splicer() const { return splicer_.get(); }

  // Of the latest stream.
  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] const std::optional<protocol::Usage>& usage() const { return usage_; }
  [[nodiscard]] Tokens output() const {
    return usage_ && (is_whole_ || usage_->output > Tokens{}) ? usage_->output : events_;
  }

 private:
  [[nodiscard]] HttpResult<> add(std::string_view data, std::string_view text);

  Exchange& exchange_;
  admission::Ticket* ticket_;
  Mode mode_;
  std::optional<net::Headers> headers_;
  std::optional<protocol::openai::Assembler> assembler_;
  std::unique_ptr<protocol::openai::Splicer> splicer_;
  std::string undelivered_;
  Bytes assembled_;
  std::optional<protocol::Usage> usage_;
  Tokens events_;
  admission::Progress progress_ = admission::Progress::sent;
  bool has_advanced_ = false;  ///< Since the last report to the ticket.
  bool is_whole_ = false;
  bool is_continued_ = false;
};

}  // namespace oomless::gateway
