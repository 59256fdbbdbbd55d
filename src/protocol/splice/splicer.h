#pragma once

#include <memory>
#include <string>
#include <vector>

#include "protocol/splice/extension.h"
#include "protocol/splice/stream_format.h"

namespace oomless::protocol {

/// Makes one answer of the streams of several requests. A later stream either resumes from the text
/// of those before it, or replays the answer from its start and is checked against that text.
///
/// The model goes on from exactly what the client has been sent. What the engine held back at a
/// seam, half a character or the start of a stop string, is therefore written again, and only once.
/// So is a tool call, which is held back here until its stream has ended.
class Splicer {
 public:
  /// An event for the client: the lines up to its data, and that data.
  struct Frame {
    std::string head;
    std::string data;
  };

  enum class Verdict {
    pass,      ///< The client gets the event as it is.
    amended,   ///< It gets `amended()` as the event's data.
    withheld,  ///< It has had it already, or may get it with the `ending`.
    diverged,  ///< A replay has written something else than the client has.
  };

  /// The endpoint of `request` has a stream format. The request outlives the splicer.
  explicit Splicer(const Request& request, std::unique_ptr<SpliceExtension> extension = nullptr)
      : request_(request), extension_(std::move(extension)) {}

  /// For an event with content.
  [[nodiscard]] Verdict take(const Event& event);
  [[nodiscard]] const std::string& amended() const { return amended_; }

  /// Whether the stream that has just ended says that the model had finished.
  [[nodiscard]] bool says_complete() const { return says_complete_; }

  /// Whether it gave the client any text that was new.
  [[nodiscard]] bool has_new_text() const { return has_new_text_; }

  /// The edits that make the answer so far the end of the request's prompt.
  [[nodiscard]] std::vector<json::Edit> resuming_edits() const;

  /// The tokens of that answer, given the size of the edited prompt. Text does not always come back
  /// as the same tokens, so this is kept within what the streams have shown.
  [[nodiscard]] Tokens tokens_kept(Tokens resumed_prompt) const;

  /// A stream was stopped by its limit, and another follows. It may not have said what it `used`.
  void note_cut(const Usage& used);
  void begin_resumed(Tokens kept);
  void begin_replay();

  /// The next stream will not be cut, so its tool calls pass as they come.
  void note_last_stream() { holds_tool_calls_ = false; }

  /// The events that end the answer, with the usage of all of it.
  [[nodiscard]] std::vector<Frame> ending() const;

  /// The prompt as the client sent it, and the output of all streams.
  [[nodiscard]] const Usage& usage() const { return answer_.usage; }

 private:
  [[nodiscard]] Verdict take_text(const Event& event, Delta delta);
  [[nodiscard]] Verdict passed(std::string_view data, const Delta& delta,
                               std::vector<json::Edit> edits = {});
  [[nodiscard]] std::string amend(std::string_view data, const Delta& delta,
                                  std::vector<json::Edit> edits) const;
  [[nodiscard]] bool is_replaying() const;
  void begin_stream();

  const Request& request_;
  const StreamFormat& format_ = *request_.endpoint->stream_format;
  std::unique_ptr<SpliceExtension> extension_;
  Answer answer_;
  Tokens fewest_tokens_;  ///< In the answer's text: one for each event.
  Tokens most_tokens_;
  bool is_first_ = true;
  bool holds_tool_calls_ = true;

  // Of the latest stream.
  std::size_t content_passed_ = 0;  ///< How far it has come in the answer's texts.
  std::size_t reasoning_passed_ = 0;
  std::vector<Frame> held_;
  std::string amended_;
  bool has_new_text_ = false;
  bool has_tool_call_ = false;
  bool says_complete_ = false;
};

}  // namespace oomless::protocol
