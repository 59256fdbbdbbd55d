#pragma once

#include <memory>
#include <optional>
#include <string>

#include "admission/ticket.h"
#include "gateway/exchange.h"
#include "protocol/openai/assembler.h"
#include "protocol/openai/splicer.h"

namespace oomless::gateway {

/// What a client gets of the engine's events, and what its ticket is told of them. It lasts over
/// all the streams that one answer takes.
class Answer {
 public:
  struct Form {
    /// Its stream is whole only with that API's last event.
    std::optional<engine::openai::Api> api;
    bool assemble = false;       ///< The client wants the stream as one reply.
    bool drop_progress = false;  ///< The gateway asked for progress, not the client.
  };

  /// `ticket` is null for a request that takes no turn.
  Answer(Exchange& exchange, admission::Ticket* ticket, const Form& form);

  /// From now on the answer may take several streams. `request` outlives it.
  void splice(const engine::openai::Request& request) {
    splicer_ = std::make_unique<engine::openai::Splicer>(request);
  }

  /// A stream begins, with these headers.
  void open(net::Headers headers);
  [[nodiscard]] Granted<> take(const engine::openai::Event& event);

  /// Passes on what has been taken.
  void deliver();

  /// Ends the response, if it is made of events.
  [[nodiscard]] Granted<> conclude();

  /// For a reply that is not a stream, and is passed on as it is.
  void note_bytes(Instant now);
  void note_whole(std::string_view reply) { usage_ = engine::openai::read_usage(reply); }

  [[nodiscard]] const Form& form() const { return form_; }
  [[nodiscard]] admission::Ticket* ticket() const { return ticket_; }
  [[nodiscard]] engine::openai::Splicer* splicer() const { return splicer_.get(); }

  // Of the latest stream.
  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] const std::optional<engine::openai::Usage>& usage() const { return usage_; }
  [[nodiscard]] Tokens output() const { return usage_ ? usage_->output : events_; }

 private:
  [[nodiscard]] Granted<> add(std::string_view data, std::string_view text);

  Exchange& exchange_;
  admission::Ticket* ticket_;
  Form form_;
  std::optional<net::Headers> headers_;
  std::optional<engine::openai::Assembler> assembler_;
  std::unique_ptr<engine::openai::Splicer> splicer_;
  std::string undelivered_;
  Bytes assembled_;
  std::optional<engine::openai::Usage> usage_;
  Tokens events_;
  admission::Progress progress_ = admission::Progress::sent;
  bool has_advanced_ = false;  ///< Since the ticket was last told.
  bool is_whole_ = false;
  bool is_continued_ = false;
};

}  // namespace oomless::gateway
