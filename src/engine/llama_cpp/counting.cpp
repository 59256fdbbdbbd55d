#include "engine/llama_cpp/counting.h"

#include "engine/llama_cpp/counting/responses_as_chat.h"
#include "engine/llama_cpp/counting/template_overhead.h"
#include "engine/llama_cpp/native_api.h"
#include "protocol/anthropic.h"
#include "protocol/openai/api.h"
#include "protocol/responses.h"

namespace oomless::engine::llama_cpp {
namespace {

constexpr std::string_view chat_count_route = "/v1/chat/completions/input_tokens";
constexpr std::string_view responses_count_route = "/v1/responses/input_tokens";
constexpr std::string_view input_tokens_field = "input_tokens";

HttpCall tokenize_call(std::string_view prompt) {
  return {"/tokenize", fmt::format(R"({{"add_special":true,"content":{}}})", prompt)};
}

/// Code is read as plain text, even where it spells a special token.
HttpCall tokenize_code_call(std::string_view prompt) {
  return {"/tokenize", fmt::format(R"({{"parse_special":false,"content":{}}})", prompt)};
}

std::optional<Tokens> count_listed_tokens(std::string_view reply) {
  const std::string_view tokens = json::member(reply, "tokens");
  if (!json::is_array(tokens)) return std::nullopt;
  Tokens count;
  for (json::Items items(tokens); items.next();) ++count.value;
  return count;
}

constexpr Tokenizer code_tokenizer{.tokenize = tokenize_code_call,
                                   .read_count = count_listed_tokens};

/// All that the server may put together for `/infill`, before it trims that to its batch and its
/// window. Token 0 stands for each special token, and a chunk gets both kinds of separator.
std::string longest_infill_prompt(const protocol::Request& request) {
  std::string pieces = R"([0,0,0,0,0,0,"myproject\n","filename\n")";
  const auto add = [&](std::string_view piece) {
    if (json::is_string(piece) || json::is_number(piece)) pieces.append(",").append(piece);
  };
  for (const std::string_view name : {"input_prefix", "input_suffix", "prompt"}) {
    const std::string_view text = request.fields.last(name);
    add(text);
    for (json::Items piece(text); piece.next();) add(piece.value());
  }
  for (json::Items chunk(request.fields.last("input_extra")); chunk.next();) {
    add(R"("\n\n--- snippet ---\n\n")");
    add(json::quote(json::to_text(json::member(chunk.value(), "filename")) + "\n"));
    add(json::member(chunk.value(), "text"));
  }
  return pieces + "]";
}

HttpCall media_call(std::string_view text, std::string_view base64) {
  return {"/completion",
          fmt::format(R"({{"n_predict":1,"prompt":{{"prompt_string":{},"multimodal_data":[{}]}}}})",
                      json::quote(text), json::quote(base64))};
}

std::optional<Tokens> read_refused_size(std::string_view reply) {
  const auto size = json::to_count(json::member(json::member(reply, "error"), "n_prompt_tokens"));
  return size ? std::optional(Tokens{*size}) : std::nullopt;
}

constexpr MediaProbe server_media_probe{&server_tokenizer, media_call, read_refused_size};

}  // namespace

constinit const Tokenizer server_tokenizer{template_route, prompt_field, tokenize_call,
                                           count_listed_tokens};

CountingSupport read_counting_support(ServerReplies& server) {
  const std::string_view counted = server.get(responses_count_route, R"({"input":"a"})");
  CountingSupport support{
      .overhead = measure_template(server),
      .has_counting_routes = json::to_count(json::member(counted, input_tokens_field)).has_value()};
  const std::string_view properties = server.get("/props");
  for (json::Items modality(json::member(properties, "modalities")); modality.next();) {
    if (modality.value() != "true") continue;
    const std::string_view marker = json::member(properties, "media_marker");
    support.media_marker = marker.empty() ? "<__media__>" : json::to_text(marker);
  }
  return support;
}

std::optional<TokenCounting> counting_for(const protocol::Request& request) {
  namespace anthropic = protocol::anthropic;
  TokenCounting counting{.is_required = true,
                         .field = input_tokens_field,
                         .tokenizer = &server_tokenizer,
                         .media_probe = &server_media_probe};
  if (request.is_for(anthropic::messages)) {
    counting.route = anthropic::count_route;
    counting.tokenizer = nullptr;
  } else if (request.is_for(protocol::openai::chat)) {
    counting.route = chat_count_route;
  } else if (request.is_for(protocol::responses::create)) {
    counting.route = responses_count_route;
    counting.as_chat = responses_as_chat;
  } else if (request.is_for(infill)) {
    counting.tokenizer = &code_tokenizer;
    counting.longest_prompt = longest_infill_prompt;
  } else if (!request.endpoint->is_tokenizable) {
    return std::nullopt;
  }
  return counting;
}

}  // namespace oomless::engine::llama_cpp
