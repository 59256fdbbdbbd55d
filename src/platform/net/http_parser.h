#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "platform/net/fault.h"
#include "platform/net/http.h"

namespace oomless::net {

/// The most bytes in a header block, a chunk's header or a trailer.
inline constexpr std::size_t max_head_bytes = std::size_t{64} * 1024;

enum class MessageKind { request, response, response_to_head };

/// Parses one HTTP/1 message from bytes that are handed to it. It does no I/O.
class HttpParser {
 public:
  [[nodiscard]] static std::unique_ptr<HttpParser> make(MessageKind kind);

  HttpParser() = default;
  HttpParser(const HttpParser&) = delete;
  HttpParser& operator=(const HttpParser&) = delete;
  virtual ~HttpParser() = default;

  /// Parses what it can of `input`, stopping after the head, and returns the bytes used. The rest
  /// is to be passed again, with more behind it. Content is appended to `body`.
  [[nodiscard]] virtual Io<std::size_t> feed(std::string_view input, std::string& body) = 0;

  /// Counts `content` as the next part of a body of known length, and copies none of it.
  [[nodiscard]] virtual Io<> pass_over(std::string_view content) = 0;

  /// The connection has ended. That fails unless it completes the message.
  [[nodiscard]] virtual Io<> end_of_input() = 0;

  [[nodiscard]] virtual bool has_begun() const = 0;
  [[nodiscard]] virtual bool has_head() const = 0;
  [[nodiscard]] virtual bool is_complete() const = 0;
  [[nodiscard]] virtual Head take_head() = 0;
};

}  // namespace oomless::net
