#include "engine/llama_cpp/counting.h"

#include "protocol/anthropic.h"

namespace oomless::engine::llama_cpp {
namespace {

HttpCall tokenize_call(std::string_view prompt) {
  return {"/tokenize", fmt::format(R"({{"add_special":true,"content":{}}})", prompt)};
}

std::optional<Tokens> count_listed_tokens(std::string_view reply) {
  const std::string_view tokens = json::member(reply, "tokens");
  if (!json::is_array(tokens)) return std::nullopt;
  Tokens count;
  for (json::Items items(tokens); items.next();) ++count.value;
  return count;
}

}  // namespace

constinit const Tokenizer server_tokenizer{template_route, prompt_field, tokenize_call,
                                           count_listed_tokens};

std::optional<TokenCounting> counting_for(const protocol::Request& request) {
  namespace anthropic = protocol::anthropic;
  if (!request.endpoint->is_tokenizable) return std::nullopt;
  if (request.is_for(anthropic::messages))
    return TokenCounting{true, anthropic::count_route, anthropic::count_field};
  return TokenCounting{.is_required = true, .tokenizer = &server_tokenizer};
}

}  // namespace oomless::engine::llama_cpp
