#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"

namespace oomless::engine::openai {

/// The tokens that an engine says it has read and written.
struct Usage {
  Tokens prompt;
  Tokens output;
};

/// From a whole reply or from one event's data, where it has them.
[[nodiscard]] std::optional<Usage> read_usage(std::string_view object);

/// One server-sent event, or one line of Ollama's stream.
struct Event {
  enum class Type {
    content,
    progress,  ///< llama-server has read part of the prompt.
    error,
    done,
    comment,  ///< No data: a keep-alive.
  };
  Type type = Type::comment;
  std::string_view text;  ///< As it arrived, with the blank line that ends it.
  std::string_view data;  ///< Its first line of data.
  std::optional<Usage> usage;
  bool is_last = false;  ///< With it, an answer is whole.
};

/// Takes the first event off `stream`, if all of it has arrived.
[[nodiscard]] std::optional<Event> take_event(std::string_view& stream);

/// The same for a stream that has an object on each line.
[[nodiscard]] std::optional<Event> take_line(std::string_view& stream);

/// The HTTP status that an error event stands for.
[[nodiscard]] int error_status(const Event& event);

[[nodiscard]] bool has_finish_reason(const Event& event);

}  // namespace oomless::engine::openai
