#include "gateway/request/prompt_bound.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "gateway/request/media_count.h"
#include "protocol/anthropic.h"
#include "protocol/openai/api.h"
#include "protocol/responses.h"

namespace oomless::gateway {
namespace {

using engine::most_tokens_in;
using protocol::Request;

/// For the first and last token, a date in the template, and text that is split otherwise where it
/// joins the new.
constexpr Tokens bound_margin{32};

/// `1e15` may be written out in full, and a nested value indented, on two lines.
constexpr Tokens longest_number{24};
constexpr Tokens indent_per_level{8};
constexpr std::uint64_t max_weighed_depth = 16;

/// The members that no template sees. Any other may change the prompt.
constexpr std::string_view sampling_fields =
    "model stream stream_options max_tokens max_completion_tokens max_output_tokens n_predict "
    "temperature top_p top_k min_p seed stop stop_sequences presence_penalty frequency_penalty "
    "repeat_penalty logit_bias ignore_eos n id_slot cache_prompt return_progress "
    "timings_per_token user metadata store prompt_cache_key";

/// The parts that stand for no more than their own text. An image does not, nor does a reference
/// to a tool.
constexpr std::string_view text_types =
    "text input_text output_text message reasoning reasoning_text summary_text thinking function "
    "function_call function_call_output tool_use tool_result ephemeral";

/// What a template reads of a request.
struct Conversation {
  std::vector<std::string_view> messages;
  std::string_view system;  ///< Where the API has it beside the messages.
  std::string_view template_arguments;
  bool has_settings = false;  ///< Tools, a format or the like, whose effect only a count tells.
};

/// Adds all but the messages to `hash`.
Conversation read_conversation(const Request& request, net::Sha256& hash) {
  const bool is_responses = request.is_for(protocol::responses::create);
  const bool is_anthropic = request.is_for(protocol::anthropic::messages);
  hash.add(is_responses ? "r" : "");
  hash.add(is_anthropic ? "a" : "");
  Conversation conversation;
  std::string_view list;
  for (json::Items member(request.body); member.next();) {
    const std::string name = json::to_text(member.quoted_name());
    if (name == (is_responses ? "input" : "messages")) {
      list = member.value();
      continue;
    }
    if (lists_word(sampling_fields, name)) continue;
    hash.add(member.quoted_name());
    hash.add(member.value());
    if (name == "chat_template_kwargs") conversation.template_arguments = member.value();
    if ((is_responses && name == "instructions") || (is_anthropic && name == "system")) {
      conversation.system = member.value();
    } else {
      conversation.has_settings = true;
    }
  }
  if (!json::is_array(list)) conversation.messages.push_back(list);
  for (json::Items item(json::is_array(list) ? list : ""); item.next();)
    conversation.messages.push_back(item.value());
  return conversation;
}

/// Anthropic's clients move `cache_control` to the newest block at each turn, so it is left out.
void hash_message(std::string_view message, net::Sha256& hash) {
  hash.add("\n");
  if (!json::is_object(message)) hash.add(message);
  for (json::Items member(json::is_object(message) ? message : ""); member.next();) {
    hash.add(member.quoted_name());
    if (!member.has_name("content") || !json::is_array(member.value())) {
      hash.add(member.value());
      continue;
    }
    for (json::Items block(member.value()); block.next();) {
      hash.add("\t");
      if (!json::is_object(block.value())) hash.add(block.value());
      for (json::Items part(json::is_object(block.value()) ? block.value() : ""); part.next();) {
        if (part.has_name("cache_control")) continue;
        hash.add(part.quoted_name());
        hash.add(part.value());
      }
    }
  }
}

std::string role_of(std::string_view message) {
  return json::to_text(json::member(message, "role"));
}

/// An assistant's last message is rendered as a prefill, and otherwise once others follow it.
bool awaits_answer(std::string_view message) {
  return is_one_of(role_of(message), {"user", "tool"}) ||
         json::member(message, "type") == R"("function_call_output")";
}

/// Sums the most that some messages can add to a prompt, in any of the APIs.
class MessageWeigher {
 public:
  MessageWeigher(const engine::TemplateOverhead& overhead, Tokens limit)
      : overhead_(overhead), limit_(limit) {}

  void add(std::string_view message) {
    if (message.empty()) return;
    tokens_ += most_tokens_in(message);
    parts_ += json::is_object(message) ? 0U : 1U;
    if (tokens_ <= limit_) add_parts(message, 0);
  }

  /// A template may repeat `repeated` in each part, as some do a tool's name in its result.
  [[nodiscard]] Tokens total(std::string_view repeated) const {
    return tokens_ + (overhead_.each_part + longest_name_ + most_tokens_in(repeated)) * parts_;
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): at most `max_weighed_depth` deep.
  void add_parts(std::string_view value, std::uint64_t depth) {
    if (depth > max_weighed_depth) tokens_ = Tokens::max();
    bool is_part = false;
    for (json::Items item(value); tokens_ <= limit_ && item.next();) {
      const std::string_view inner = item.value();
      is_part |= item.has_name("role") || item.has_name("type");
      if (item.has_name("type") && !lists_word(text_types, json::to_text(inner)))
        tokens_ = Tokens::max();
      if (item.has_name("name")) longest_name_ = std::max(longest_name_, most_tokens_in(inner));
      if (item.has_name("arguments") || item.has_name("input")) {
        // They may be quoted once more than the client has.
        tokens_ += Tokens{2} * static_cast<std::uint64_t>(std::ranges::count(inner, '\\'));
        add_values(json::is_string(inner) ? json::to_text(inner) : std::string(inner), 0);
      } else if (json::is_string(inner)) {
        add_values(json::to_text(inner), 0);  // A tool's result may be parsed, where it is JSON.
      } else {
        add_parts(inner, depth + 1);
      }
    }
    parts_ += is_part ? 1U : 0U;
  }

  /// The JSON that a template may write in a form of its own.
  // NOLINTNEXTLINE(misc-no-recursion): at most `max_weighed_depth` deep.
  void add_values(std::string_view value, std::uint64_t depth) {
    if (depth > max_weighed_depth) tokens_ = Tokens::max();
    value = trim(value);
    if (json::is_number(value)) tokens_ += longest_number;
    for (json::Items item(value); tokens_ <= limit_ && item.next();) {
      tokens_ += overhead_.each_value + most_tokens_in(item.quoted_name()) +
                 indent_per_level * (depth + 1);
      add_values(item.value(), depth + 1);
    }
  }

  engine::TemplateOverhead overhead_;
  Tokens limit_;
  Tokens tokens_;
  Tokens longest_name_;
  std::uint64_t parts_ = 0;
};

/// What the messages from `first_new` on can add. With none before them, that is the whole prompt.
Tokens weigh(const Conversation& conversation, std::size_t first_new,
             const engine::TemplateOverhead& overhead, Tokens limit) {
  if (first_new == 0 && conversation.has_settings) return Tokens::max();
  MessageWeigher weigher(overhead, limit);
  if (first_new == 0) weigher.add(conversation.system);
  for (std::size_t i = first_new; i < conversation.messages.size(); ++i) {
    const std::string_view message = conversation.messages[i];
    // Templates treat a later system message in ways that were not measured.
    const bool is_first = i == 0 && conversation.system.empty();
    if (!is_one_of(role_of(message), {"", "user", "assistant", "tool"}) && !is_first)
      return Tokens::max();
    weigher.add(message);
  }
  return weigher.total(conversation.template_arguments) + bound_margin +
         (first_new == 0 ? overhead.base : Tokens{});
}

PromptBound bound_conversation(const Request& request, const engine::TemplateOverhead& overhead,
                               const PromptSizeCache& earlier, Tokens limit) {
  net::Sha256 hash;
  const Conversation conversation = read_conversation(request, hash);
  const std::size_t count = conversation.messages.size();
  PromptBound bound;
  std::size_t first_new = 0;
  for (std::size_t i = 0; i < count; ++i) {
    hash_message(conversation.messages[i], hash);
    if (count - i > max_new_messages || !awaits_answer(conversation.messages[i])) continue;
    const PromptKey key = hash.digest();
    if (i + 1 == count) bound.key = key;
    if (const std::optional<Tokens> size = earlier.find(key)) {
      bound.known = *size;
      first_new = i + 1;
    }
  }
  if (count > 0 && count - first_new <= max_new_messages)
    bound.added = weigh(conversation, first_new, overhead, limit);
  return bound;
}

}  // namespace

PromptBound bound_prompt(const Request& request, const engine::TemplateOverhead& overhead,
                         const PromptSizeCache& earlier, Tokens most_added) {
  PromptBound bound;
  // What a URL names may change between turns.
  if (request.has_history || Bytes{request.body.size()} > max_bounded_body ||
      !has_only_inline_media(request))
    return bound;
  if (request.is_for(protocol::openai::chat) || request.is_for(protocol::anthropic::messages) ||
      request.is_for(protocol::responses::create)) {
    bound = bound_conversation(request, overhead, earlier, most_added);
  } else if (request.media == 0 && request.prompts.size() == 1 &&
             json::is_string(request.prompts.front()) && request.prompts.front() != R"("")") {
    bound.added = most_tokens_in(request.prompts.front()) + bound_margin;
  }
  if (bound.added > most_added) bound.added = Tokens::max();
  return bound;
}

}  // namespace oomless::gateway
