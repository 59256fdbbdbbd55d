#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace oomless::protocol {

/// The tokens that a server says it has read and written.
struct Usage {
  Tokens prompt;
  Tokens output;
};

/// One server-sent event, or one line of newline-delimited JSON.
struct Event {
  enum class Type {
    content,
    progress,  ///< The server has read part of the prompt.
    error,
    done,
    comment,  ///< No data: a keep-alive.
  };
  Type type = Type::comment;
  std::string_view text;  ///< As it arrived, with the blank line that ends it.
  std::string_view data;  ///< Its first line of data.
  std::optional<Usage> usage;
  bool is_last = false;      ///< With it, the answer is complete.
  bool is_preamble = false;  ///< It may come before the first token.

  /// What `text` has before `data`.
  [[nodiscard]] std::string_view head() const { return {text.data(), data.data()}; }
};

/// A top-level member that has a meaning in the replies of some API or engine.
struct ReplyField {
  enum class Role {
    progress,        ///< It makes its event one of progress.
    last_if_true,    ///< `true` makes its event the last.
    last_type,       ///< `name` is not a member, but the `type` of a last event.
    preamble_type,   ///< The same for an event that may come before the first token.
    usage,           ///< It gives the usage.
    final_usage,     ///< The same, but only in a preamble, a last event or a whole reply.
    fallback_usage,  ///< The same, where no other member does.
  };
  std::string_view name;
  Role role = Role::usage;

  /// For the usage, from the member's `value` and the `object` that holds it.
  std::optional<Usage> (*read_usage)(std::string_view value, std::string_view object) = nullptr;
};

/// Reads an object of token counts, named as in OpenAI's APIs or in Anthropic's.
[[nodiscard]] std::optional<Usage> read_token_counts(std::string_view value,
                                                     std::string_view object = {});

/// Zero where it is absent.
[[nodiscard]] Tokens token_count(std::string_view object, std::string_view name);

/// Reads replies and streams. It takes those of every API alike, since servers mix their fields.
class ReplyParser {
 public:
  /// `extensions` are the fields that engines add to those of the APIs.
  explicit ReplyParser(std::span<const ReplyField> extensions = {});

  /// Takes the first server-sent event off `stream`, if all of it has arrived.
  [[nodiscard]] std::optional<Event> take_event(std::string_view& stream) const;

  /// The same for a stream that has an object on each line.
  [[nodiscard]] std::optional<Event> take_line(std::string_view& stream) const;

  /// From a whole reply or from one event's data, where it has one.
  [[nodiscard]] std::optional<Usage> read_usage(std::string_view object) const;

 private:
  void classify(Event& event) const;

  std::vector<ReplyField> event_fields_;  ///< Those that every event is searched for.
  std::vector<ReplyField> usage_fields_;
  std::vector<std::string_view> last_types_;
  std::vector<std::string_view> preamble_types_;
};

/// The HTTP status that an error event stands for.
[[nodiscard]] int error_status(const Event& event);

[[nodiscard]] bool has_finish_reason(const Event& event);

}  // namespace oomless::protocol
