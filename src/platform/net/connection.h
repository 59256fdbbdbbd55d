#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/units.h"
#include "platform/net/http_parser.h"
#include "platform/net/socket.h"

namespace oomless::net {

/// Room for a body of known length, which the kernel fills. A string would first be zeroed. It has
/// a byte to spare, since only a read that leaves room shows that nothing more has arrived.
struct SizedBody {
  // NOLINTBEGIN(modernize-avoid-c-arrays)
  explicit SizedBody(std::size_t size)
      : bytes(std::make_unique_for_overwrite<char[]>(size + 1)), unfilled(bytes.get(), size) {}

  [[nodiscard]] std::string_view filled() const { return {bytes.get(), unfilled.data()}; }

  std::unique_ptr<char[]> bytes;
  // NOLINTEND(modernize-avoid-c-arrays)
  std::span<char> unfilled;
};

/// One end of an HTTP/1 connection, used by the one task that sleeps on `waiter`.
class Connection {
 public:
  Connection(Socket socket, Waiter& waiter) : socket_(std::move(socket)), waiter_(waiter) {}

  /// The head of the next message. After `Fault::interrupted` it may be called again.
  Task<Io<Head>> read_head(MessageKind kind, Instant deadline);

  /// Appends the next piece of the body, as soon as there is one or the body has ended.
  Task<Io<>> read_some_body(std::string& body, Instant deadline);

  /// Appends as much of the body as came with its head, which is all of a short one.
  Io<> take_arrived_body(std::string& body) { return parse(body); }

  /// As `read_some_body`, without a copy. `body` has the message's `Content-Length`, and is not
  /// full yet.
  Task<Io<>> read_some_body(SizedBody& body, Instant deadline);

  void set_low_water(std::size_t bytes) { socket_.set_low_water(bytes); }

  /// The rest of the body.
  Task<Io<std::string>> read_body(Bytes limit, Instant deadline);

  [[nodiscard]] bool body_has_ended() const { return parser_ && parser_->is_complete(); }

  /// Sends both pieces. It gives up if the peer takes nothing for `timeout`.
  Task<Io<>> write(std::string_view first, std::string_view second, Duration timeout);

  /// Sends what can be sent now. If that is not all, the waiter is woken when there is room.
  [[nodiscard]] Io<std::size_t> write_some(std::string_view bytes);

  /// Whether any of a message has arrived that has not been handed on.
  [[nodiscard]] bool has_input() const {
    return !input_.empty() || (parser_ && parser_->has_begun() && !parser_->has_head());
  }

  /// For another task to go on with.
  [[nodiscard]] Socket release() && { return std::move(socket_); }

  /// Whether the peer has closed its end. If it has not, the waiter is woken when it does. This
  /// costs no system call while nothing arrives.
  [[nodiscard]] bool peer_has_left();

  /// Stops sending, and discards what arrives until the peer closes too.
  Task<Io<>> close_and_wait(Instant deadline);

 private:
  /// Adds to the input whatever has arrived. False: nothing yet, and the waiter will be woken. With
  /// `body`, what can be parsed at once goes straight there.
  Io<bool> receive(std::string* body = nullptr);
  Io<> parse(std::string& body);

  Socket socket_;
  Waiter& waiter_;
  std::unique_ptr<HttpParser> parser_;
  std::string input_;
  bool input_has_ended_ = false;
};

}  // namespace oomless::net
