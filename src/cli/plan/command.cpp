#include "cli/plan/command.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "engine/engines.h"
#include "model/checkpoint/built_in.h"
#include "model/hub/ollama_store.h"

namespace oomless::cli {
namespace {

using engine::Kind;

bool is_on_disk(const std::string& model) {
  std::error_code error;
  return std::filesystem::exists(model, error);
}

/// llama.cpp for a GGUF, Ollama for a name of its own, and vLLM otherwise.
Kind usual_engine(const std::string& model, const engine::Environment& environment) {
  const std::string name = lower(model);
  if (name.ends_with(".gguf")) return Kind::llama_cpp;
  std::error_code error;
  if (std::filesystem::is_directory(model, error) || name.ends_with(".json") ||
      name.ends_with(".safetensors"))
    return Kind::vllm;
  if (is_on_disk(model) || contains(name, "://")) return Kind::llama_cpp;
  if (name.starts_with('/') || name.starts_with('.')) return Kind::vllm;
  const auto slashes = std::ranges::count(name, '/');
  if (slashes > 1 || hub::OllamaStore(environment).find(model)) return Kind::ollama;
  if (contains(name, ":")) return slashes == 0 ? Kind::ollama : Kind::llama_cpp;
  return contains(name, "gguf") ? Kind::llama_cpp : Kind::vllm;
}

Result<std::vector<std::string>> command_for(const std::string& model, Kind kind) {
  using Words = std::vector<std::string>;
  const bool is_path = is_on_disk(model) || lower(model).ends_with(".gguf") ||
                       model.starts_with('/') || model.starts_with('.');
  const model::BuiltIn* const shape =
      is_path || contains(model, "/") ? nullptr : model::find_built_in(model);
  const std::string name(shape == nullptr ? std::string_view(model) : shape->repository);
  switch (kind) {
    case Kind::vllm:
      return Words{"vllm", "serve", name};
    case Kind::sglang:
      return Words{"python", "-m", "sglang.launch_server", "--model-path", name};
    case Kind::transformers:
      return Words{"transformers", "serve", name};
    case Kind::ollama:
      if (is_path) return fail("Ollama runs a model of its store, not a file");
      return Words{"ollama", "run", model};
    default:
      if (shape != nullptr)
        return fail(
            "{} is a built-in shape, and llama.cpp needs a GGUF: name a file or OWNER/REPO[:QUANT]",
            shape->name);
      if (contains(model, "://")) return Words{"llama-server", "-mu", model};
      return Words{"llama-server", !is_path && std::ranges::count(model, '/') == 1 ? "-hf" : "-m",
                   model};
  }
}

Result<bool> as_warmth(std::string_view text) {
  if (is_one_of(text, {"cold", "warm"})) return text == "warm";
  return fail("{} is neither cold nor warm", in_quotes(text));
}

Result<engine::Environment> as_keywords(std::string_view text) {
  engine::Environment keywords;
  for (const std::string_view pair : split(text, ',')) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) return fail("{} is not KEY=VALUE", in_quotes(pair));
    keywords[std::string(trim(pair.substr(0, equals)))] = trim(pair.substr(equals + 1));
  }
  return keywords;
}

}  // namespace

std::vector<Option> CommandOptions::options() {
  return {
      {"MODEL", "TEXT",
       "A built-in name, a folder, a config.json, a GGUF, OWNER/REPO on the Hub, or a name of "
       "Ollama's",
       into(model, as_text)},
      {"--engine", "NAME",
       "llama.cpp, ollama, vllm, sglang or transformers. Default: by the command or the model",
       into(engine, engine::parse_kind)},
      {"--engine-version", "V", "The engine's release, such as b9222 or 0.19.0",
       into(assumed.release, as_text)},
      {"--model", "MODEL", "Plan this model in place of the command's own",
       into(assumed.model, as_text)},
      {"--compile-cache", "cold|warm", "The state of vLLM's compile cache. Default: cold",
       into(assumed.warm_compile_cache, as_warmth)},
      {"--context", "N", "Set the command up for requests of this many tokens, such as 8192 or 32K",
       into(context, as_tokens)},
      {"--concurrency", "N", "With --context: how many such requests run at once. Default: 1",
       into(concurrency, as_positive_count)},
      {"--with", "KEY=VALUE,...",
       "For Transformers: device_map, cache_implementation, nbits, logits_to_keep",
       into(assumed.keywords, as_keywords)},
  };
}

Result<engine::Command> choose_command(const CommandOptions& given, const Invocation& invocation) {
  if (given.model.has_value() == !invocation.command.empty())
    return fail("plan needs either a model, or an engine command after --");
  if (given.model && engine::kind_of_program(*given.model))
    return fail("the engine's command goes after --");
  const std::vector<std::string> words =
      given.model ? TRY(command_for(*given.model, given.engine.value_or(usual_engine(
                                                      *given.model, invocation.environment))))
                  : invocation.command;
  engine::Command command = TRY(engine::recognise(words, invocation.environment, given.engine));
  command.assumed = given.assumed;
  // The command names a built-in model's repository, which is not to be asked.
  if (given.model && command.assumed.model.empty() && engine::runs_on_python(command.kind))
    command.assumed.model = *given.model;
  if (!given.assumed.keywords.empty() && command.kind != Kind::transformers)
    return fail("--with is for Transformers");
  if (given.concurrency && !given.context)
    return fail("--concurrency needs --context, the tokens of each request");
  return given.context ? engine::set_up_for(std::move(command),
                                            {*given.context, given.concurrency.value_or(1)})
                       : command;
}

}  // namespace oomless::cli
