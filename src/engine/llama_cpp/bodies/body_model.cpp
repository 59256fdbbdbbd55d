#include "engine/llama_cpp/bodies/body_model.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/json_text.h"
#include "base/text.h"
#include "engine/llama_cpp/bodies/census.h"
#include "engine/llama_cpp/bodies/grammar_cost.h"

namespace oomless::engine::llama_cpp {
namespace {

// Above the most that b9222 took, over tokenizers, templates and routes (bench/bodies.py).
constexpr Bytes each_call = kibibytes(128);  ///< Its thread, and that thread's buffers.
constexpr Bytes tokenized_byte{128};
constexpr Bytes unbroken_byte{64};       ///< On top: BPE queues all the pairs of a word at once.
constexpr Bytes listed_piece_byte{384};  ///< `/tokenize` with `with_pieces`.
constexpr Bytes batched_byte{32};        ///< Of texts that are tokenized one after another.
constexpr Bytes copied_byte{16};
constexpr Bytes unread_byte{10};  ///< Of a string that is parsed, and then left alone.
constexpr Bytes base64_byte{12};
constexpr Bytes decoding_pixel{9};           ///< Images are decoded one after another,
constexpr Bytes decoded_pixel{3};            ///< and then all kept,
constexpr Bytes each_image = mebibytes(12);  ///< also as floats at the projector's size.
constexpr Bytes parsed_value{384};
constexpr Bytes templated_value{1536};  ///< With the tokens that a template puts around it.
constexpr Bytes argument_value{768};
constexpr Bytes schema_value{4096};
constexpr Bytes prompt_token_id{160};
constexpr Bytes spelled_token_id{768};  ///< Copies of a long token's text.
constexpr Bytes each_sequence = kibibytes(20);
constexpr Bytes each_input = kibibytes(8);
constexpr Bytes embedding_number{176};
constexpr Bytes penalised_token{8};

// A slot keeps one of these copies, with its samplers, when the request has ended.
constexpr std::uint64_t copies_of_rules = 4;
constexpr std::uint64_t copies_of_parameters = 8;

/// DRY lists each token that holds a breaker's start: half the vocabulary, for a common letter.
constexpr Bytes common_breaker = mebibytes(2);
constexpr Bytes rare_breaker = kibibytes(128);

/// Text has about half as many, so that an estimate by this is low.
constexpr std::uint64_t bytes_in_long_token = 8;

// The allowance. A window's worth of text may have 16 bytes a token, and the rest of the pool 4.
constexpr Bytes least_allowance = mebibytes(10);
constexpr Bytes window_token_room = tokenized_byte * 12;
constexpr Bytes pool_token_room = tokenized_byte * 4;
constexpr Bytes least_media_room = mebibytes(832);  ///< For four photos of 12 million pixels.
constexpr Bytes image_token_room = kibibytes(10);
constexpr Bytes batch_text_room = batched_byte * mebibytes(2).value;
constexpr std::uint64_t batch_inputs = 2048;  ///< The most that OpenAI's API takes.

/// What the engine does with a member of a body.
enum class MemberUse {
  parameter,  ///< Copied for each sequence. So is any member that it does not know.
  tokenized_parameter,
  conversation,
  prompts,
  texts,      ///< Tokenized one by one, and then joined or cut to size.
  tokenizer,  ///< Turned into tokens or text, for the reply.
  schema,
  grammar,
};

MemberUse use_of_member(std::string_view name, bool is_batch) {
  if (is_batch && is_one_of(name, {"input", "content", "documents", "texts"}))
    return MemberUse::prompts;
  if (is_one_of(name, {"messages", "input", "system", "instructions", "chat_template_kwargs"}))
    return MemberUse::conversation;
  if (name == "prompt") return MemberUse::prompts;
  if (is_one_of(name, {"query", "input_prefix", "input_suffix", "input_extra"}))
    return MemberUse::texts;
  if (is_one_of(name, {"content", "tokens"})) return MemberUse::tokenizer;
  if (is_one_of(name, {"tools", "json_schema", "response_format", "grammar_triggers"}))
    return MemberUse::schema;
  if (name == "grammar") return MemberUse::grammar;
  if (is_one_of(name, {"logit_bias", "preserved_tokens", "generation_prompt", "chat_parser"}) ||
      name.starts_with("reasoning_budget_"))
    return MemberUse::tokenized_parameter;
  return MemberUse::parameter;
}

Bytes breakers_cost(std::string_view breakers) {
  Bytes total;
  for (json::Items breaker(breakers); breaker.next();) {
    const std::string start = json::to_text(breaker.value()).substr(0, 1);
    total += start == " " || (start >= "a" && start <= "z") ? common_breaker : rare_breaker;
  }
  return total;
}

Bytes embeddings_cost(const EmbeddingShape& shape, std::uint64_t inputs, std::uint64_t vectors) {
  return each_input * inputs + embedding_number * shape.width * vectors;
}

/// Adds up the members of one body. One that is given twice counts twice.
class BodyTally {
 public:
  BodyTally(const ServerShape& server, bool is_batch) : server_(server), is_batch_(is_batch) {}

  void add(std::string_view name, std::string_view value) {
    const Census census = take_census(value);
    const std::uint64_t bytes = census.text + census.media;
    const Bytes parsed = parsed_value * (census.values + census.numbers + 1);
    parameters_ += copied_byte * name.size();
    const MemberUse use = use_of_member(name, is_batch_);
    const bool is_apart = use == MemberUse::prompts || use == MemberUse::texts;
    if (use != MemberUse::parameter)
      text_ += unbroken_byte * std::min(census.unbroken, is_apart ? census.longest : census.text);
    switch (use) {
      case MemberUse::parameter:
        parameters_ +=
            parsed + (json::is_string(value) && name != "stop" ? unread_byte : copied_byte) * bytes;
        note_setting(name, value, census);
        break;
      case MemberUse::tokenized_parameter:
        parameters_ += parsed + tokenized_byte * bytes;
        break;
      case MemberUse::conversation:
        add_conversation(census, /*may_hold_media=*/name != "chat_template_kwargs");
        break;
      case MemberUse::prompts:
        add_texts(census);
        note_prompts(census);
        break;
      case MemberUse::texts:
        add_texts(census);
        if (name == "query") parameters_ += copied_byte * bytes;
        break;
      case MemberUse::tokenizer:
        structure_ += spelled_token_id * (census.values + census.numbers);
        listed_bytes_ += bytes;
        break;
      case MemberUse::schema:
        schemas_ += tokenized_byte * bytes + schema_value * (census.values + census.numbers);
        rules_ += schema_expansion(value);
        break;
      case MemberUse::grammar:
        schemas_ += tokenized_byte * bytes;
        rules_ += grammar_expansion(json::to_text(value));
        break;
    }
  }

  [[nodiscard]] BodyCost total() const {
    struct Part {
      Bytes size;
      Bytes kept;
      std::string_view cause;
    };
    const std::uint64_t sequences = std::max<std::uint64_t>(prompts_, 1) * choices_;
    const Bytes listed = (lists_pieces_ ? listed_piece_byte : tokenized_byte) * listed_bytes_;
    const Bytes samplers = penalties_ * samplers_ + (uses_dry_ ? breakers_ : Bytes{});
    const auto parts = std::to_array<Part>({
        {text_ + listed, {}, "text"},
        {structure_, {}, "messages, tokens or other JSON values"},
        {media_, {}, "images or audio"},
        {(schemas_ + rules_) * sequences, rules_ / copies_of_rules, "tools, schema or grammar"},
        {parameters_ * sequences, parameters_ / copies_of_parameters,
         "stop strings, biases or other fields"},
        {samplers * std::min(sequences, server_.slots), samplers, "sampler settings"},
        {is_batch_ ? results() : each_sequence * sequences, {}, "number of prompts or inputs"},
    });
    BodyCost cost{.memory = each_call,
                  .cause = std::ranges::max(parts, {}, &Part::size).cause,
                  .prompt = prompt_,
                  .kept_cause = std::ranges::max(parts, {}, &Part::kept).cause};
    for (const Part& part : parts) {
      cost.memory += part.size;
      cost.kept += part.kept;
    }
    return cost;
  }

 private:
  void add_media(const Census& census) {
    media_ += base64_byte * census.media;
    if (!server_.takes_media || census.images == 0) return;
    media_ += decoding_pixel * census.most_pixels + decoded_pixel * census.pixels +
              each_image * census.images;
    text_ += tokenized_byte * server_.window.value;  // A window of it goes with an image to count.
  }

  void add_conversation(const Census& census, bool may_hold_media) {
    text_ += tokenized_byte * census.text;
    if (may_hold_media) {
      add_media(census);
    } else {
      text_ += tokenized_byte * census.media;
    }
    structure_ +=
        templated_value * (census.values + census.numbers) + argument_value * census.quoted_values;
    prompt_ += Tokens{std::max(census.text / bytes_in_long_token, census.items)};
  }

  void add_texts(const Census& census) {
    text_ += tokenized_byte * census.longest + batched_byte * (census.text - census.longest);
    add_media(census);
    structure_ += parsed_value * census.values + prompt_token_id * census.numbers;
  }

  void note_prompts(const Census& census) {
    const std::uint64_t count = std::max<std::uint64_t>(census.items, 1);
    prompts_ += count;
    most_tokens_ += census.text + census.numbers;
    prompt_ += Tokens{std::max(census.longest / bytes_in_long_token, census.numbers / count)};
  }

  /// The settings whose value, and not their size, says what they take.
  void note_setting(std::string_view name, std::string_view value, const Census& census) {
    if (is_one_of(name, {"n", "n_cmpl"})) {
      choices_ = std::max(choices_, std::min(count_in(value), server_.slots));
    } else if (is_one_of(name, {"repeat_last_n", "dry_penalty_last_n"})) {
      penalties_ +=
          penalised_token * (value.starts_with('-') ? server_.window.value : count_in(value));
    } else if (name == "samplers") {
      samplers_ += json::is_string(value) ? census.text : census.items;
      penalties_ += kibibytes(1);
    } else if (name == "dry_sequence_breakers") {
      breakers_ += breakers_cost(value);
    } else if (name == "dry_multiplier") {
      uses_dry_ |= parse_number<double>(value) != 0.0;
    } else if (name == "with_pieces") {
      lists_pieces_ |= value != "false";
    }
  }

  /// The engine takes a fraction for a whole number too.
  static std::uint64_t count_in(std::string_view value) {
    const double number = json::is_number(value) ? parse_number<double>(value).value_or(0) : 0;
    return scaled(Tokens{1}, std::max(number, 0.0)).value;
  }

  [[nodiscard]] Bytes results() const {
    const EmbeddingShape shape = server_.embeddings.value_or(EmbeddingShape{});
    const std::uint64_t vectors = std::min(prompts_ * shape.vectors, prompts_ * 2 + most_tokens_);
    return embeddings_cost(shape, prompts_, vectors);
  }

  const ServerShape& server_;
  bool is_batch_;
  Bytes text_;
  Bytes structure_;
  Bytes media_;
  Bytes schemas_;
  Bytes rules_;
  Bytes parameters_;
  Bytes penalties_;
  Bytes breakers_;
  Tokens prompt_;
  std::uint64_t listed_bytes_ = 0;
  std::uint64_t most_tokens_ = 0;
  std::uint64_t prompts_ = 0;
  std::uint64_t choices_ = 1;
  std::uint64_t samplers_ = 1;
  bool uses_dry_ = false;
  bool lists_pieces_ = false;
};

BodyCost cost_of_body(const Body& body, const ServerShape& server) {
  if (body.is_form) {  // The engine turns the fields of any form into JSON.
    const bool is_sound = server.takes_media && body.path.ends_with("/audio/transcriptions");
    return {each_call + (is_sound ? copied_byte : tokenized_byte) * body.text.size(), "form"};
  }
  std::string_view text = body.text;
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  text = trim(text);
  BodyTally tally(server, body.is_batch());
  if (!json::is_object(text)) tally.add("", text);
  for (json::Items member(json::is_object(text) ? text : ""); member.next();)
    tally.add(json::to_text(member.quoted_name()), member.value());
  BodyCost cost = tally.total();
  // White space, and whatever is not JSON, is copied all the same.
  const Bytes copies = each_call + unread_byte * body.text.size();
  if (copies / 2 > cost.memory) cost.cause = "size";
  cost.memory = std::max(cost.memory, copies);
  return cost;
}

Bytes allowance_for_bodies(const ServerShape& server) {
  const Bytes prompts =
      window_token_room * server.window.value + pool_token_room * server.pool.value;
  Bytes total = std::max(prompts, least_allowance) + each_call * server.slots + small_body_reserve;
  if (server.takes_media)
    total += std::max(least_media_room, image_token_room * server.window.value);
  if (const auto& shape = server.embeddings) {
    total += batch_text_room +
             embeddings_cost(*shape, batch_inputs, std::max(batch_inputs, shape->vectors));
  }
  return total;
}

}  // namespace

constinit const BodyModel body_model{cost_of_body, allowance_for_bodies, pool_token_room};

}  // namespace oomless::engine::llama_cpp
