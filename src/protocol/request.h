#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json_text.h"
#include "base/units.h"
#include "protocol/fields.h"

namespace oomless::protocol {

/// The most prompts in one request.
inline constexpr std::size_t max_prompts = 4096;

inline constexpr std::size_t max_media_parts = 1024;

struct Endpoint;
struct StreamFormat;

/// How well an answer goes on from its text alone, from worst to best.
enum class Resumable {
  never,
  roughly,  ///< It is a sound answer, but another one: as with a seed, whose sequence starts over.
  exactly,
};

/// A request's body, parsed. Its views point into that body.
struct Request {
  const Endpoint* endpoint = nullptr;
  std::string_view body;
  Fields fields;
  std::vector<std::string_view> prompts;  ///< As JSON. A conversation has none.
  std::string_view query;                 ///< A reranker reads it with each of the prompts.

  /// The field that sets the output limit, and its value. A field without a value asks for no
  /// limit.
  std::string_view limit_field;
  std::optional<Tokens> limit;
  std::optional<Tokens> default_limit;  ///< The endpoint's, where the request names none.

  std::uint64_t choices = 1;
  std::optional<std::uint32_t> slot;
  bool stream = false;
  bool wants_progress = false;  ///< It asks for events while the prompt is read.
  bool has_adapters = false;
  bool has_tools = false;
  bool has_history = false;  ///< It continues from input that the server holds.
  bool ignores_eos = false;  ///< It generates until its limit.

  bool has_earlier_turns = false;  ///< Its conversation holds an answer already.
  bool has_prefill = false;        ///< It ends with the start of an answer.
  bool has_grammar = false;        ///< Or a schema.
  bool is_repeatable = false;      ///< It has a seed, or a temperature of zero.
  Resumable resumable = Resumable::exactly;

  /// A reply assembled from a stream would differ from the one that the server sends whole.
  bool needs_whole_reply = false;

  bool may_omit_usage = false;  ///< It picks the members of its reply.
  bool is_ascii = false;        ///< All of its body, which is then known without another pass.

  std::uint64_t media = 0;  ///< Images, sounds and files.
  std::size_t media_bytes = 0;
  std::vector<std::string_view> media_parts;  ///< As JSON: the first `max_media_parts` of them.
  std::uint64_t logprobs = 0;                 ///< Alternatives for each token of output.
  std::uint64_t prompt_logprobs = 0;

  /// The start of a long prompt: two requests that have the same one can share a prefix cache.
  std::string_view prefix;

  [[nodiscard]] bool is_for(const Endpoint& other) const { return endpoint == &other; }
  [[nodiscard]] bool is_single() const { return choices == 1 && prompts.size() <= 1; }
};

/// Where servers differ in how they read a request. The defaults are for a server of which nothing
/// is known, so they take the costliest reading. Names are separated by spaces.
struct RequestRules {
  bool ignores_name_case = false;

  /// The output limits that the server is known to stop at.
  std::string_view chat_limit_fields = "max_tokens max_completion_tokens";
  std::string_view completion_limit_fields = "max_tokens";

  /// Of several limits it takes the first in the order of `limit_fields`. Otherwise the largest
  /// counts.
  bool first_limit_wins = false;

  /// The output limit of a completion that has no `max_tokens`.
  std::optional<Tokens> completion_default;

  /// The same for Anthropic's messages.
  std::optional<Tokens> messages_default;

  /// The fields that ask for several sequences. The largest counts, unless the last listed wins.
  std::string_view choice_fields = "n n_cmpl best_of";
  bool last_choice_wins = false;

  bool takes_slot = false;         ///< `id_slot` pins the request to a slot.
  bool runs_in_background = true;  ///< It obeys `background` in the Responses API.

  /// Reads or refuses the members that only this server has.
  Result<> (*read_extensions)(Request& request) = nullptr;
};

/// One form of request. Each API defines its own, and so may an engine.
struct Endpoint {
  /// Reads the output limit and the number of choices. Null where nothing is generated.
  Result<> (*read_output)(const RequestRules& rules, Request& request) = nullptr;

  /// Reads the prompts and the media, and returns the JSON that holds the text.
  Result<std::string_view> (*read_input)(json::Shortcuts shortcuts, Request& request) = nullptr;

  /// Sets the output limit, in every field that could override it.
  void (*write_limit)(const Request& request, Tokens limit,
                      std::vector<json::Edit>& edits) = nullptr;

  /// Refuses what the endpoint allows and a gateway cannot account for. It may be null.
  Result<> (*check)(const RequestRules& rules, const Request& request) = nullptr;

  /// Null where an answer cannot be made of several streams.
  const StreamFormat* stream_format = nullptr;

  bool is_tokenizable = false;      ///< Servers that count tokens can count this form.
  bool streams_by_default = false;  ///< Unless `stream` is false.
  bool takes_extensions = true;     ///< Members that the API does not define reach the engine.
  bool ends_each_choice = false;    ///< A stream has a last event for each choice.

  [[nodiscard]] bool generates() const { return read_output != nullptr; }
};

/// Validates `body` and reads it as a server with those `rules` will. Errors quote nothing from it.
[[nodiscard]] Result<Request> parse_request(const Endpoint& endpoint, std::string_view body,
                                            const RequestRules& rules = {});

}  // namespace oomless::protocol
