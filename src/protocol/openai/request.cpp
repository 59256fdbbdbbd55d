#include "protocol/openai/request.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::engine::openai {
namespace {

constexpr std::size_t opening_bytes = 256;

/// The fields that bound the output, from the one that llama-server prefers.
constexpr std::array<std::string_view, 4> limit_fields = {"n_predict", "max_completion_tokens",
                                                          "max_output_tokens", "max_tokens"};

/// The members that bear on memory. Parsers disagree on which of two they take, so each may be
/// given only once.
constexpr std::string_view size_fields =
    "messages prompt input content text input_ids documents texts query tools system max_tokens "
    "max_completion_tokens max_output_tokens n_predict n n_cmpl "
    "best_of id_slot stream logprobs top_logprobs n_probs prompt_logprobs echo lora "
    "return_progress verbose response_fields options sampling_params images "
    "truncate shift previous_response_id generation_config background";

/// With these, sampling depends on more than the text so far.
constexpr std::string_view stateful_fields =
    "grammar json_schema mirostat n_indent t_max_predict_ms thinking_budget_tokens "
    "reasoning_format continue_final_message suffix";

/// Go matches names in any case, and takes the long s and the Kelvin sign for `s` and `k`.
bool may_pass_for_size_field(const std::string& name) {
  return contains(name, "\u017F") || contains(name, "\u212A") ||
         (lower(name) != name && lists_word(size_fields, lower(name)));
}

class Fields {
 public:
  /// Ollama takes a member's name in any case.
  static Result<Fields> read(std::string_view body, bool ignores_case,
                             json::Shortcuts shortcuts = {}) {
    Fields fields;
    fields.members_.reserve(16);
    for (json::Items items(body, shortcuts); items.next();) {
      if (fields.members_.size() == max_members)
        return fail("The request has more than {} members", max_members);
      const std::string_view quoted = items.quoted_name();
      std::string name = contains(quoted, "\\") ? json::to_text(quoted)
                                                : std::string(quoted.substr(1, quoted.size() - 2));
      if (ignores_case && may_pass_for_size_field(name))
        return fail("a member's name must be in lower case");
      if (fields.find(name) != fields.members_.end() && lists_word(size_fields, name))
        return fail("'{}' is given twice", name);
      fields.members_.emplace_back(std::move(name), items.value());
    }
    return fields;
  }

  std::string_view operator[](std::string_view name) const {
    const auto found = find(name);
    return found == members_.end() || found->second == "null" ? std::string_view() : found->second;
  }

  [[nodiscard]] bool has(std::string_view name) const { return find(name) != members_.end(); }

  [[nodiscard]] std::string_view first_of(std::initializer_list<std::string_view> names) const {
    const auto* const given =
        std::ranges::find_if(names, [&](auto name) { return !(*this)[name].empty(); });
    return given == names.end() ? std::string_view() : (*this)[*given];
  }

  [[nodiscard]] bool sets_any(std::string_view names) const {
    return std::ranges::any_of(members_, [&](const auto& member) {
      return is_set(member.first) && lists_word(names, member.first);
    });
  }

  [[nodiscard]] bool is_set(std::string_view name) const {
    return !is_one_of((*this)[name], {"", "false", "0", "[]", "\"\""});
  }

  [[nodiscard]] Result<std::optional<std::int64_t>> integer(std::string_view name) const {
    const std::string_view value = (*this)[name];
    if (value.empty()) return std::nullopt;
    if (const auto number = json::to_integer(value)) return number;
    return fail("'{}' must be a whole number", name);
  }

 private:
  using Members = std::vector<std::pair<std::string, std::string_view>>;
  static constexpr std::size_t max_members = 256;

  [[nodiscard]] Members::const_iterator find(std::string_view name) const {
    return std::ranges::find_if(members_, [&](const auto& member) { return member.first == name; });
  }

  Members members_;
};

/// Whether the engine is known to stop at the limit in that field.
bool obeys(Kind kind, Api api, std::string_view field) {
  if (api == Api::responses) return field == "max_output_tokens";
  if (api == Api::messages || kind == Kind::ollama) return field == "max_tokens";
  if (field == "max_output_tokens") return false;
  return kind == Kind::llama_cpp || field == "max_tokens" ||
         (field == "max_completion_tokens" && api == Api::chat);
}

Result<> read_limit(const Fields& fields, Kind kind, Request& request) {
  const bool first_wins =
      kind == Kind::llama_cpp && request.api != Api::responses && request.api != Api::messages;
  std::optional<Tokens> largest;
  for (const std::string_view name : limit_fields) {
    const auto value = TRY(fields.integer(name));
    if (!value) continue;
    const Tokens limit = *value >= 0 ? Tokens{static_cast<std::uint64_t>(*value)} : Tokens::max();
    const bool is_obeyed = obeys(kind, request.api, name);
    if (first_wins && (!is_obeyed || largest)) continue;
    // Which of several another engine or route takes is not known, so the largest counts.
    if (is_obeyed && (request.limit_field.empty() || limit > largest)) request.limit_field = name;
    largest = std::max(limit, largest.value_or(Tokens{}));
  }
  if (!request.limit_field.empty() && largest != Tokens::max()) request.limit = largest;
  // vLLM and SGLang keep OpenAI's default on this route, but an explicit null lifts it.
  constexpr Tokens completion_default{16};
  if (request.api == Api::completion && (kind == Kind::vllm || kind == Kind::sglang) &&
      !fields.has("max_tokens"))
    request.default_limit = completion_default;
  return {};
}

/// The object that holds an engine's own parameters, and the limit's name in it.
std::pair<std::string_view, std::string_view> nested_limit(Api api) {
  if (api == Api::sglang_generate) return {"sampling_params", "max_new_tokens"};
  return {is_ollamas(api) ? "options" : "", "num_predict"};
}

/// Zero is a limit to SGLang, which then only reads the prompt, and none to Ollama.
Tokens limit_in(std::string_view parameters, std::string_view name) {
  const std::string_view given = json::member(parameters, name);
  if (name == "max_new_tokens" && json::to_integer(given) == 0) return {};
  return Tokens{json::to_count(given).value_or(Tokens::max().value)};
}

Result<> read_nested_limit(const Fields& fields, Request& request) {
  const auto [object, name] = nested_limit(request.api);
  request.limit_field = name;
  // SGLang also takes a list, with an object for each prompt.
  std::vector<std::string_view> sets;
  if (request.api == Api::sglang_generate && json::is_array(fields[object])) {
    for (json::Items set(fields[object]); set.next();) {
      if (sets.size() == max_prompts) return fail("'{}' lists more than {}", object, max_prompts);
      sets.push_back(set.value());
    }
  }
  if (sets.empty()) sets.push_back(fields[object].empty() ? "{}" : fields[object]);

  Tokens largest;
  for (const std::string_view set : sets) {
    if (!json::is_object(set)) return fail("'{}' must be an object", object);
    const Fields nested = TRY(Fields::read(set, false));
    largest = std::max(largest, limit_in(set, name));
    for (const std::string_view count : {"n", "beam_width"}) {
      const std::int64_t choices =
          std::max<std::int64_t>(TRY(nested.integer(count)).value_or(1), 1);
      request.choices = std::max(request.choices, static_cast<std::uint64_t>(choices));
    }
  }
  if (largest != Tokens::max()) request.limit = largest;
  return {};
}

/// An engine's own parameters, with the limit set. In a list, a lower one stays.
std::string with_limit(std::string_view parameters, std::string_view name, Tokens limit) {
  if (!json::is_array(parameters))
    return json::edited(parameters, {{name, std::to_string(limit.value)}});
  std::vector<std::string> sets;
  for (json::Items set(parameters); set.next();) {
    const Tokens own = std::min(limit, limit_in(set.value(), name));
    sets.push_back(json::edited(set.value(), {{name, std::to_string(own.value)}}));
  }
  return fmt::format("[{}]", join(sets, ","));
}

void read_logprobs(const Fields& fields, Request& request) {
  constexpr std::uint64_t usual_alternatives = 20;
  constexpr std::uint64_t whole_vocabulary = 1U << 18U;
  const auto count = [&](std::string_view name) {
    const std::int64_t value = json::to_integer(fields[name]).value_or(0);
    return value < 0 ? whole_vocabulary : static_cast<std::uint64_t>(value);
  };
  const bool has_default = fields["logprobs"] == "true" && fields["top_logprobs"].empty();
  request.logprobs = std::max({count("logprobs"), count("top_logprobs"), count("n_probs"),
                               has_default ? usual_alternatives : 0});
  if (!fields["prompt_logprobs"].empty()) request.prompt_logprobs = count("prompt_logprobs") + 1;
  if (fields.is_set("echo"))
    request.prompt_logprobs = std::max(request.prompt_logprobs, request.logprobs);
}

Result<> read_choices(const Fields& fields, Kind kind, Request& request) {
  for (const std::string_view name : {"n", "n_cmpl", "best_of"}) {
    const auto value = TRY(fields.integer(name));
    if (!value || (kind == Kind::llama_cpp && name == "best_of")) continue;
    if (*value < 1) return fail("'{}' must be at least 1", name);
    const auto choices = static_cast<std::uint64_t>(*value);
    request.choices = kind == Kind::llama_cpp ? choices : std::max(request.choices, choices);
  }
  const auto slot = TRY(fields.integer("id_slot"));
  if (slot && kind == Kind::llama_cpp && *slot != -1) {
    if (*slot < 0 || *slot > std::numeric_limits<std::int32_t>::max()) {
      return fail("'id_slot' must be -1 or the number of a slot");
    }
    request.slot = static_cast<std::uint32_t>(*slot);
  }
  return {};
}

/// Transformers passes whatever is in this string of JSON to `generate`.
Result<> check_generation_config(std::string_view given) {
  const std::string config = json::to_text(given);
  for (const std::string_view name : {"num_beams", "num_return_sequences", "guidance_scale",
                                      "penalty_alpha", "cache_implementation", "output_attentions",
                                      "output_hidden_states", "output_logits", "output_scores"}) {
    const std::string_view value = json::member(config, name);
    const bool is_one = json::to_integer(value) == 1 && !name.starts_with("output_");
    if (!is_one && !is_one_of(value, {"", "false"}))
      return fail("'generation_config' sets '{}', whose memory cannot be priced", name);
  }
  return {};
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the body, which `json::validate` has bounded.
void count_media(std::string_view parts, Request& request) {
  for (json::Items part(json::is_array(parts) ? parts : ""); part.next();) {
    const std::string type = json::to_text(json::member(part.value(), "type"));
    if (contains(type, "image") || contains(type, "audio") || contains(type, "video") ||
        contains(type, "file") || type == "document") {
      ++request.media;
      request.media_bytes += part.value().size();
    } else if (type != "text") {
      count_media(json::member(part.value(), "content"), request);
      count_media(json::member(part.value(), "output"), request);
    }
  }
}

void count_images(std::string_view images, Request& request) {
  for (json::Items image(images); image.next(); ++request.media)
    request.media_bytes += image.value().size();
}

Result<> read_messages(std::string_view messages, json::Shortcuts shortcuts, Request& request) {
  if (messages.empty() && request.api == Api::ollama_chat) return {};  // It only loads the model.
  if (!json::is_array(messages)) return fail("'messages' must be an array");
  std::string_view role;
  for (json::Items message(messages, shortcuts); message.next();) {
    std::string_view content;
    role = {};
    for (json::Items member(message.value(), shortcuts); member.next();) {
      if (member.has_name("role")) role = member.value();
      if (member.has_name("content")) content = member.value();
      if (member.has_name("images")) count_images(member.value(), request);
    }
    // llama-server would print such a message to its log.
    if (!json::is_string(role)) return fail("each message needs a 'role'");
    if (!is_one_of(content, {"", "null"}) && !json::is_string(content) &&
        !json::is_array(content)) {
      return fail("a message's 'content' must be a string or a list of parts");
    }
    count_media(content, request);
  }
  // A whole reply repeats the words that the client put in the assistant's mouth; a stream does
  // not.
  request.needs_whole_reply |= json::to_text(role) == "assistant";
  return {};
}

/// Texts to embed or to rank. Where they have a form that is not known, the body stands for them.
Result<> read_inputs(std::string_view inputs, Request& request) {
  json::Items first(inputs);
  if (!json::is_array(inputs) || !first.next() || json::is_number(first.value())) {
    request.prompts.push_back(inputs.empty() ? request.body : inputs);
    return {};
  }
  for (json::Items item(inputs); item.next();) {
    if (request.prompts.size() == max_prompts)
      return fail("The request lists more than {} inputs", max_prompts);
    request.prompts.push_back(item.value());
  }
  return {};
}

Result<> read_prompts(std::string_view prompt, Request& request) {
  if (prompt.empty()) return fail("'prompt' is required");
  bool is_list = json::is_array(prompt);
  for (json::Items item(prompt); is_list && item.next();) is_list = !json::is_number(item.value());
  if (!is_list) request.prompts.push_back(prompt);
  for (json::Items item(prompt); is_list && item.next();) {
    if (request.prompts.size() == max_prompts) {
      return fail("'prompt' lists more than {} prompts", max_prompts);
    }
    request.prompts.push_back(item.value());
  }
  if (request.prompts.empty()) return fail("'prompt' must not be empty");
  for (std::string_view& one : request.prompts) {
    if (!json::is_object(one)) continue;
    count_images(json::member(one, "multimodal_data"), request);
    one = json::member(one, "prompt_string");
  }
  const auto is_prompt = [](auto one) { return json::is_string(one) || json::is_array(one); };
  if (!std::ranges::all_of(request.prompts, is_prompt)) {
    return fail("'prompt' must be a string, a list of tokens, or a list of those");
  }
  return {};
}

/// Returns the JSON that holds the text.
Result<std::string_view> read_text(const Fields& fields, json::Shortcuts shortcuts,
                                   Request& request) {
  const Api api = request.api;
  std::string_view text = fields["messages"];
  if (api == Api::chat || api == Api::messages || api == Api::ollama_chat) {
    TRY(read_messages(text, shortcuts, request));
  } else if (api == Api::completion || api == Api::llama_completion) {
    text = fields["prompt"];
    TRY(read_prompts(text, request));
  } else if (api == Api::responses || api == Api::ollama_generate) {
    text = fields.first_of({"input", "prompt"});
    count_media(text, request);
    count_images(fields["images"], request);
    request.has_history = fields.is_set("previous_response_id") || fields.is_set("conversation");
  } else {
    text =
        fields.first_of({"input", "content", "prompt", "text", "input_ids", "documents", "texts"});
    request.query = fields["query"];
    request.has_history = fields.is_set("image_data");
    TRY(read_inputs(text, request));
  }
  return text;
}

}  // namespace

Result<Request> read_request(Api api, std::string_view body, Kind kind) {
  if (body.starts_with(byte_order_mark)) body.remove_prefix(byte_order_mark.size());
  body = trim(body);
  const std::vector<std::string_view> long_strings =
      TRY(at("The request's body cannot be read", json::survey(body)));
  if (!json::is_object(body)) return fail("The request's body must be a JSON object");
  const Fields fields = TRY(Fields::read(body, kind == Kind::ollama, long_strings));
  if (!is_one_of(fields["stream"], {"", "true", "false"}))
    return fail("'stream' must be true or false");

  Request request{.api = api, .body = body};
  request.stream = !writes_nothing(api) &&
                   (is_ollamas(api) ? fields["stream"] != "false" : fields["stream"] == "true");
  request.wants_progress = fields["return_progress"] == "true";
  request.has_adapters = !fields["lora"].empty();
  request.has_tools = fields.is_set("tools");
  request.ignores_end = fields.is_set("ignore_eos");
  request.needs_whole_reply = fields.is_set("logprobs") || fields.is_set("n_probs") ||
                              fields.is_set("verbose") || fields.is_set("response_fields");
  if (kind == Kind::llama_cpp) {
    const bool is_seeded =
        !is_one_of(fields["seed"], {"", "-1"}) && json::to_integer(fields["temperature"]) != 0;
    request.has_hidden_state =
        is_seeded || fields.sets_any(stateful_fields) ||
        !is_one_of(json::member(fields["response_format"], "type"), {"", "\"text\""});
  }
  // llama-server and Ollama ignore it, and answer at once.
  if (api == Api::responses && runs_on_python(kind) && fields.is_set("background"))
    return fail("'background' would let the answer outlast its reservation");
  if (kind == Kind::transformers) TRY(check_generation_config(fields["generation_config"]));
  read_logprobs(fields, request);
  if (writes_nothing(api)) {
    request.limit = Tokens{};
  } else if (nested_limit(api).first.empty()) {
    TRY(read_limit(fields, kind, request));
    TRY(read_choices(fields, kind, request));
  } else {
    TRY(read_nested_limit(fields, request));
  }
  const std::string_view text = TRY(read_text(fields, long_strings, request));
  // The last of these is the one that templates put first.
  for (const std::string_view start : {text, fields["system"], fields["tools"]}) {
    if (start.size() >= opening_bytes) request.opening = start.substr(0, opening_bytes);
  }
  return request;
}

void write_limit(const Request& request, Tokens limit, std::vector<json::Edit>& edits) {
  if (const auto [object, name] = nested_limit(request.api); !object.empty()) {
    edits.push_back({object, with_limit(json::member(request.body, object), name, limit)});
    return;
  }
  const std::string number = std::to_string(limit.value);
  const std::string_view usual = request.api == Api::responses ? "max_output_tokens" : "max_tokens";
  for (const std::string_view field : limit_fields) {
    const bool is_needed = field == usual && request.limit_field != "max_completion_tokens";
    if (is_needed || !json::member(request.body, field).empty()) edits.push_back({field, number});
  }
}

}  // namespace oomless::engine::openai
