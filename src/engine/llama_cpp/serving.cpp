#include "engine/llama_cpp/serving.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"
#include "engine/llama_cpp/resumption.h"
#include "engine/llama_cpp/settings.h"

namespace oomless::engine::llama_cpp {

Result<ServingConfig> serving_config(const Arguments& arguments) {
  const Settings settings = TRY(read_settings(arguments));
  ServingConfig config{.is_known = true,
                       .shared_pool = settings.unified,
                       .continuous_batching = arguments.enabled("--cont-batching").value_or(true)};
  if (settings.context) config.pool = round_up(*settings.context, cell_padding);
  if (const auto limit = TRY(arguments.integer("--predict")); limit >= 0) {
    config.default_limit = Tokens{static_cast<std::uint64_t>(*limit)};
  }
  const auto has_any = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names, [&](auto name) { return arguments.text(name).has_value(); });
  };
  if (has_any({"--mirostat"}) ||
      !is_one_of(arguments.text("--reasoning-format").value_or("auto"), {"auto", "deepseek"}))
    config.resumable = protocol::Resumable::roughly;
  if (has_any({"--grammar", "--grammar-file", "--json-schema", "--json-schema-file"}))
    config.resumable = protocol::Resumable::never;
  config.saves_idle_slots = TRY(arguments.integer("--cache-ram")) != 0 &&
                            arguments.enabled("--cache-idle-slots").value_or(true);
  config.shifts_context = arguments.enabled("--context-shift").value_or(false);
  return config;
}

std::optional<Properties> read_properties(std::string_view body) {
  const std::string_view defaults = json::member(body, "default_generation_settings");
  const auto window = json::to_integer(json::member(defaults, "n_ctx"));
  const auto slots = json::to_integer(json::member(body, "total_slots"));
  if (!window || !slots || *window < 2 || *slots < 1 || *slots > std::int64_t{max_slots}) {
    return std::nullopt;
  }
  const std::string_view chat_template = json::member(body, "chat_template");
  const std::string_view sampling = json::member(defaults, "params");
  return Properties{
      .window = Tokens{static_cast<std::uint64_t>(*window)},
      .slots = static_cast<std::uint32_t>(*slots),
      .has_metrics = json::member(body, "endpoint_metrics") == "true",
      .may_reason = contains(lower(chat_template), "think") || contains(chat_template, "channel"),
      .prefills_grammars = !json::member(sampling, "generation_prompt").empty(),
      .has_seed = is_fixed_seed(json::member(sampling, "seed"))};
}

ServingCapacity serving_capacity(const Reported& reported, const ServingConfig& config,
                                 const LimitOverrides& overrides) {
  const Tokens engine_window = *reported.window;
  const Tokens all_windows = engine_window * *reported.slots;
  // A window is at most the trained context, so a shared pool can be larger than it.
  const Tokens shared = std::max(engine_window, config.pool.value_or(Tokens{}));
  const Tokens pool = overrides.kv_tokens.value_or(config.shared_pool ? shared : all_windows);
  const std::uint32_t slots =
      std::min(overrides.max_sequences.value_or(*reported.slots), *reported.slots);
  const Tokens window =
      std::min({engine_window, overrides.max_context.value_or(Tokens::max()), pool});
  const bool is_contended = window * slots > pool;
  return {.pool = pool,
          .slots = slots,
          .window = window,
          .engine_window = engine_window,
          .engine_enforces_window = window == engine_window,
          // Where every slot can be full at once, what one keeps harms no other.
          .slots_keep_cells = config.shared_pool && std::max(pool, shared) < all_windows,
          .lone_prompt_starts_at_once = config.continuous_batching,
          .saves_idle_slots = config.saves_idle_slots,
          .pauses_answers = is_contended && !config.shifts_context && !overrides.reserves_in_full,
          .resumption = {.at_best = reported.has_seed
                                        ? std::min(config.resumable, protocol::Resumable::roughly)
                                        : config.resumable,
                         .of_chats = reported.can_resume,
                         .of_grammars = reported.resumes_grammars,
                         .has_seed = reported.has_seed}};
}

std::vector<std::string> serving_assumptions(const Reported& reported, const ServingConfig& config,
                                             const LimitOverrides& overrides,
                                             const ServingCapacity& in_force) {
  std::vector<std::string> notes;
  const std::uint32_t slots = *reported.slots;
  if (!config.is_known && !overrides.kv_tokens && slots > 1) {
    notes.push_back(
        fmt::format("llama-server does not say whether its slots share a pool, so one pool is "
                    "assumed; if each has its own (-np without -kvu), pass --kv-tokens {}",
                    (*reported.window * slots).value));
  }
  if (!config.is_known && in_force.pauses_answers) {
    notes.emplace_back(
        "llama-server is assumed to have no grammar or schema among its flags; if it has, "
        "pass --no-pause");
  }
  if (const Tokens pool = serving_capacity(reported, config, {}).pool;
      config.is_known && overrides.kv_tokens > pool) {
    notes.push_back(fmt::format("--kv-tokens is more than the engine's pool of {}: it can overflow",
                                pool.value));
  }
  if (overrides.max_sequences > slots) {
    notes.push_back(
        fmt::format("--max-sequences is more than the engine's slots, so {} applies", slots));
  }
  if (in_force.slots_keep_cells && (!reported.can_resume || config.shifts_context)) {
    notes.emplace_back(
        "with its template or its flags an answer cannot be continued, so each stream reserves "
        "its whole limit: see --max-output");
  }
  return notes;
}

}  // namespace oomless::engine::llama_cpp
