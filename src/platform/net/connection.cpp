#include "platform/net/connection.h"

#include <algorithm>
#include <array>

namespace oomless::net {
namespace {

/// An idle connection keeps no input buffer larger than this.
constexpr std::size_t kept_input_bytes = 4096;

/// A peer that never makes its reader wait still lets other tasks run after this many reads.
constexpr unsigned reads_between_yields = 16;

/// A longer body is sent before other tasks run, while it is still in the processor's cache.
constexpr std::size_t batched_body_bytes = std::size_t{16} * 1024;

}  // namespace

Io<bool> Connection::receive(std::string* body) {
  thread_local std::array<char, std::size_t{128} * 1024> scratch;
  if (input_has_ended_) return fault(Fault::closed);
  // What comes with a head is copied twice more, so little of a long body is taken then.
  const std::size_t room = parser_ && parser_->has_head() ? scratch.size() : kept_input_bytes;
  const Io<std::size_t> count = socket_.read_some(waiter_, std::span(scratch).first(room));
  input_has_ended_ = !count;
  if (!count) return fault(count.error());
  std::string_view arrived(scratch.data(), *count);
  if (body != nullptr && input_.empty()) {
    const Io<std::size_t> used = parser_->feed(arrived, *body);
    if (!used) return fault(used.error());
    arrived.remove_prefix(*used);
  }
  input_ += arrived;
  return *count > 0;
}

Io<> Connection::parse(std::string& body) {
  if (!input_.empty()) input_.erase(0, TRY(parser_->feed(input_, body)));
  return {};
}

Task<Io<Head>> Connection::read_head(MessageKind kind, Instant deadline) {
  if (!parser_ || parser_->has_head()) parser_ = HttpParser::make(kind);
  std::string no_body;
  while (true) {
    if (const Io<> parsed = parse(no_body); !parsed) co_return fault(parsed.error());
    if (parser_->has_head()) co_return parser_->take_head();
    const Io<bool> received = receive();
    if (!received) co_return fault(received.error());
    if (*received) {
      co_await waiter_.yield();
      continue;
    }
    const Io<> slept = co_await waiter_.sleep(deadline);
    if (!slept) co_return fault(slept.error());
  }
}

Task<Io<>> Connection::read_some_body(std::string& body, Instant deadline) {
  const std::size_t size_before = body.size();
  for (unsigned reads = 1;; ++reads) {
    const Io<> parsed = parse(body);
    if (input_.empty() && input_.capacity() > kept_input_bytes) input_.shrink_to_fit();
    if (!parsed || body.size() > size_before || parser_->is_complete()) co_return parsed;
    const Io<bool> received = receive(&body);
    if (!received)
      co_return received.error() == Fault::closed ? parser_->end_of_input()
                                                  : fault(received.error());
    if (*received && (body.size() > size_before || reads % reads_between_yields != 0)) continue;
    if (*received) waiter_.wake();
    const Io<> slept = co_await waiter_.sleep(deadline);
    if (!slept) co_return slept;
  }
}

Task<Io<>> Connection::read_some_body(SizedBody& body, Instant deadline) {
  std::size_t count = input_.copy(body.unfilled.data(), body.unfilled.size());
  input_.erase(0, count);
  if (input_.empty() && input_.capacity() > kept_input_bytes) input_.shrink_to_fit();
  while (count == 0) {
    const std::span room(body.unfilled.data(), body.unfilled.size() + 1);
    const Io<std::size_t> received =
        input_has_ended_ ? fault(Fault::closed) : socket_.read_some(waiter_, room);
    input_has_ended_ = !received;
    if (!received) co_return fault(received.error());
    count = std::min(*received, body.unfilled.size());
    if (*received == room.size()) input_ += room.back();
    if (count > 0) break;
    const Io<> slept = co_await waiter_.sleep(deadline);
    if (!slept) co_return slept;
  }
  const std::string_view content(body.unfilled.data(), count);
  body.unfilled = body.unfilled.subspan(count);
  co_return parser_->pass_over(content);
}

Task<Io<std::string>> Connection::read_body(Bytes limit, Instant deadline) {
  std::string body;
  while (!body_has_ended()) {
    const Io<> read = co_await read_some_body(body, deadline);
    if (!read) co_return fault(read.error());
    if (body.size() > limit.value) co_return fault(Fault::too_large);
  }
  co_return std::move(body);
}

Task<Io<>> Connection::write(std::string_view first, std::string_view second, Duration timeout) {
  if (second.size() <= batched_body_bytes) co_await waiter_.yield();
  std::optional<Instant> deadline;
  while (!first.empty() || !second.empty()) {
    const Io<std::size_t> sent = socket_.write_some(waiter_, first, second);
    if (!sent) co_return fault(sent.error());
    if (*sent > 0) {
      const std::size_t from_first = std::min(*sent, first.size());
      first.remove_prefix(from_first);
      second.remove_prefix(*sent - from_first);
      deadline.reset();
      continue;
    }
    if (!deadline) deadline = Clock::now() + timeout;
    const Io<> slept = co_await waiter_.sleep(*deadline);
    if (!slept) co_return slept;
  }
  co_await waiter_.yield();
  co_return Io<>();
}

Io<std::size_t> Connection::write_some(std::string_view bytes) {
  std::size_t total = 0;
  for (std::size_t sent = 1; sent > 0 && total < bytes.size(); total += sent)
    sent = TRY(socket_.write_some(waiter_, bytes.substr(total), {}));
  return total;
}

bool Connection::peer_has_left() {
  // A peer that has sent this much ahead is not watched further; a failed write will tell.
  while (input_.size() < max_head_bytes) {
    const Io<bool> received = receive();
    if (!received || !*received) return !received;
  }
  return false;
}

Task<Io<>> Connection::close_and_wait(Instant deadline) {
  socket_.stop_sending();
  for (unsigned reads = 1;; ++reads) {
    input_.clear();
    const Io<bool> received = receive();
    if (!received) co_return Io<>();
    if (*received && reads % reads_between_yields != 0) continue;
    if (*received) waiter_.wake();
    const Io<> slept = co_await waiter_.sleep(deadline);
    if (!slept) co_return slept;
  }
}

}  // namespace oomless::net
