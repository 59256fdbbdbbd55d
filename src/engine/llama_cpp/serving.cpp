#include "engine/llama_cpp/serving.h"

#include "base/json_text.h"
#include "base/text.h"
#include "engine/llama_cpp/settings.h"

namespace oomless::engine::llama_cpp {

Result<Behaviour> read_behaviour(const Arguments& arguments) {
  const Settings settings = TRY(read_settings(arguments));
  Behaviour behaviour{.shared_pool = settings.unified,
                      .continuous_batching = arguments.enabled("--cont-batching").value_or(true)};
  if (settings.context) behaviour.pool = round_up(*settings.context, cell_padding);
  if (const auto limit = TRY(arguments.integer("--predict")); limit >= 0) {
    behaviour.default_limit = Tokens{static_cast<std::uint64_t>(*limit)};
  }
  for (const std::string_view name :
       {"--grammar", "--grammar-file", "--json-schema", "--json-schema-file", "--mirostat"}) {
    behaviour.has_hidden_state |= arguments.text(name).has_value();
  }
  behaviour.has_hidden_state |= TRY(arguments.integer("--reasoning-budget")) > 0 ||
                                arguments.text("--seed").value_or("-1") != "-1" ||
                                arguments.enabled("--context-shift").value_or(false);
  return behaviour;
}

std::optional<Properties> read_properties(std::string_view body) {
  const auto window =
      json::to_integer(json::member(json::member(body, "default_generation_settings"), "n_ctx"));
  const auto slots = json::to_integer(json::member(body, "total_slots"));
  if (!window || !slots || *window < 2 || *slots < 1 || *slots > std::int64_t{max_slots}) {
    return std::nullopt;
  }
  const std::string_view chat_template = json::member(body, "chat_template");
  return Properties{Tokens{static_cast<std::uint64_t>(*window)}, static_cast<std::uint32_t>(*slots),
                    json::member(body, "endpoint_metrics") == "true",
                    contains(lower(chat_template), "think") || contains(chat_template, "channel")};
}

std::array<std::string_view, 2> continuation_probes() {
  return {
      R"({"messages":[{"role":"user","content":"a"},{"role":"assistant","content":" b \n"}]})",
      R"({"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"","reasoning_content":"b \n"}]})"};
}

bool continues_exactly(const Properties& properties, std::string_view with_content,
                       std::string_view with_reasoning) {
  const auto prompt = [](std::string_view reply) {
    return json::to_text(json::member(reply, "prompt"));
  };
  return prompt(with_content).ends_with(" b \n") &&
         (!properties.may_reason || prompt(with_reasoning).ends_with("b \n"));
}

}  // namespace oomless::engine::llama_cpp
