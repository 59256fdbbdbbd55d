#pragma once

#include <memory>
#include <string>
#include <vector>

#include "protocol/openai/splice_extension.h"
#include "protocol/request.h"

namespace oomless::protocol::openai {

/// Whether the answer to `request` can be resumed from its text alone.
[[nodiscard]] bool can_splice(const Request& request);

/// Makes one answer of the streams of several requests, each of which goes on from the text of
/// those before it.
///
/// The model continues from exactly what the client has been sent. What the engine held back at a
/// seam, half a character or the start of a stop string, is therefore written again, and only once.
class Splicer {
 public:
  /// `request` is a chat, or a completion of one string. It outlives the splicer.
  explicit Splicer(const Request& request, std::unique_ptr<SpliceExtension> extension = nullptr)
      : request_(request), extension_(std::move(extension)) {}

  /// The data of a content event, as the client should have it. Empty for one that repeats the
  /// opening, and for those that end a stream, which are kept for `ending`.
  [[nodiscard]] std::string take(const Event& event);

  /// Whether the stream that has just ended was stopped by a limit.
  [[nodiscard]] bool was_cut() const { return was_cut_; }

  /// The client's request, with the answer so far as the end of its prompt.
  [[nodiscard]] std::string continued_body() const;

  /// Forgets the ending: another stream follows.
  void next_stream();

  /// The data of the events that end the answer, with the usage of all of it.
  [[nodiscard]] std::vector<std::string> ending() const;

  /// The prompt as the client sent it, and the output of the streams that have ended.
  [[nodiscard]] Usage usage() const {
    return {earlier_.prompt > Tokens{} ? earlier_.prompt : latest_.prompt,
            earlier_.output + latest_.output};
  }

 private:
  [[nodiscard]] std::string rewritten(std::string_view data) const;

  const Request& request_;
  std::unique_ptr<SpliceExtension> extension_;
  std::string id_;
  std::string created_;
  std::string cached_;   ///< The first stream's details of its prompt.
  std::string content_;  ///< As the inside of a JSON string, like `reasoning_`.
  std::string reasoning_;
  std::vector<std::string> ending_;
  Usage earlier_;
  Usage latest_;
  bool is_first_ = true;
  bool was_cut_ = false;
};

}  // namespace oomless::protocol::openai
