#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/events.h"
#include "protocol/request.h"

namespace oomless::protocol {

/// What one event of a stream adds to an answer.
struct Delta {
  enum class Role {
    opening,  ///< It opens the answer or one of its blocks. Each stream repeats it.
    text,
    tool_call,
    closing,
  };
  Role role = Role::text;
  std::string_view name;  ///< Of an opening.
  std::string_view text;  ///< The inside of a JSON string.
  bool is_reasoning = false;
  bool says_complete = false;  ///< A closing which shows that no limit stopped the model.
};

/// An answer as its client has it so far, over all of its streams.
struct Answer {
  std::string content;  ///< The inside of a JSON string, like `reasoning`.
  std::string reasoning;
  Usage usage;
  Tokens kept;  ///< The output that is part of the latest stream's prompt.

  /// The data of events that the client has had, or would have had from the first stream.
  std::string first_event;
  std::string first_usage_event;
  std::map<std::string, std::string, std::less<>> openings;

  /// The latest stream has added nothing to `content`, so the server does not count it as a block.
  bool has_uncounted_block = false;

  /// Empty where the answer has no such opening.
  [[nodiscard]] std::string_view opening(std::string_view name) const {
    const auto found = openings.find(name);
    return found == openings.end() ? std::string_view() : found->second;
  }
};

/// How the streams of one endpoint are read, and made to follow one another.
struct StreamFormat {
  Delta (*read)(std::string_view data);

  /// Sets the text of an event that `read` took for text.
  void (*write_text)(std::string_view data, const Delta& delta, std::vector<json::Edit>& edits);

  /// Makes `answer` the end of the request's prompt.
  void (*resume)(const Request& request, const Answer& answer, std::vector<json::Edit>& edits);

  /// Gives an event of a later stream the ids and the usage of the whole answer.
  void (*amend)(std::string_view data, const Delta& delta, const Answer& answer,
                std::vector<json::Edit>& edits);

  bool uses_chat_template = true;
};

/// What is between the quotes or the brackets of a JSON value.
[[nodiscard]] inline std::string_view inside(std::string_view value) {
  return value.size() < 2 ? std::string_view() : value.substr(1, value.size() - 2);
}

/// The JSON array `list` with `items` added, which commas separate.
[[nodiscard]] std::string appended(std::string_view list, std::string_view items);

/// For a tool call's event, whose member `name` numbers its block.
void count_earlier_block(std::string_view data, std::string_view name, const Answer& answer,
                         std::vector<json::Edit>& edits);

/// `StreamFormat::resume` for an endpoint that goes on from the end of `prompt`.
void resume_prompt(const Request& request, const Answer& answer, std::vector<json::Edit>& edits);

extern const StreamFormat chat_stream;
extern const StreamFormat completion_stream;
extern const StreamFormat messages_stream;
extern const StreamFormat responses_stream;

}  // namespace oomless::protocol
