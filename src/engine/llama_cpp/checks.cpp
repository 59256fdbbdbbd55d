#include "engine/llama_cpp/checks.h"

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "engine/llama_cpp/memory/growth.h"

namespace oomless::engine::llama_cpp {
namespace {

void check_cache_types(const model::Spec& spec, const Shape& shape, Footprint& footprint) {
  if (shape.value_type->is_quantized() && !shape.flash_attention) {
    footprint.refuse("quantized_values_need_flash_attention",
                     fmt::format("A {} V cache needs flash attention, which is off here. The "
                                 "engine crashes at start-up, whatever memory it has.",
                                 shape.value_type->name));
  }
  for (const model::Layer& layer : spec.layers) {
    if (!layer.attention) continue;
    for (const auto& [type, length] :
         {std::pair(shape.key_type, layer.attention->key_length),
          std::pair(shape.value_type, layer.attention->value_length)}) {
      const std::uint64_t row = length * (shape.flash_attention ? 1 : layer.attention->kv_heads);
      if (row % type->block_values == 0) continue;
      footprint.refuse("cache_type_does_not_divide_head",
                       fmt::format("The model's heads have {} values, which is not a whole number "
                                   "of {} blocks of {}. Use an f16 cache.",
                                   length, type->name, type->block_values));
      return;
    }
  }
}

void check_model(const model::GgufModel& model, Footprint& footprint) {
  const bool holds_tower = std::ranges::any_of(model.gguf.tensors, [](const model::Tensor& tensor) {
    return tensor.name.starts_with("v.");
  });
  if (holds_tower || model.architecture.has(model::Architecture::foreign)) {
    footprint.refuse(
        "model_is_for_ollama",
        "This GGUF was converted by Ollama, in a form that llama-server does not load.");
  }
}

}  // namespace

void check_combinations(const Placer& placer, const Shape& shape, Footprint& footprint) {
  const Settings& settings = placer.settings();
  const model::Spec& spec = placer.model().spec;
  std::vector<Finding>& findings = footprint.findings;
  check_model(placer.model(), footprint);
  check_cache_types(spec, shape, footprint);
  if (shape.slots > max_slots) {
    footprint.refuse("too_many_slots",
                     fmt::format("The engine takes at most {} slots.", max_slots));
  } else if (shape.slots > shape.batch.value) {
    footprint.refuse("batch_smaller_than_slots",
                     fmt::format("A batch of {} tokens cannot hold one for each of {} slots.",
                                 shape.batch.value, shape.slots));
  }
  if (settings.split == Split::tensor && !placer.gpus().empty()) {
    footprint.unmodelled.emplace_back("--split-mode tensor");
  }

  const bool shares_pool = shape.streams == 1 && shape.slots > 1;
  const bool has_windows = std::ranges::any_of(spec.layers, [](const model::Layer& layer) {
    return layer.attention && layer.attention->window;
  });
  if (shares_pool && has_windows && needs_checkpoints(spec, settings) && settings.checkpoints > 0 &&
      settings.prompt_cache == Bytes{}) {
    findings.push_back(
        {"checkpoint_abort", Severity::warning,
         "With --cache-ram 0, a shared pool and a sliding window, the engine can abort "
         "when it restores a checkpoint. Add --ctx-checkpoints 0, or keep a small cache."});
  }
  if (placer.machine().gpus.empty() && placer.own().gpu_layers > 0U) {
    findings.push_back(
        {"no_gpu", Severity::warning,
         "The command puts layers on a GPU, and the plan is for a machine with none. "
         "Name one with --gpu."});
  }
  if (shape.cells > round_up(spec.trained_context, cell_padding) && !shares_pool) {
    findings.push_back(
        {"context_beyond_training", Severity::warning,
         fmt::format("Each slot has {} cells, and the engine uses only the {} that the "
                     "model was trained for.",
                     format_count(shape.cells.value), format_count(spec.trained_context.value))});
  }
  if (shares_pool && footprint.capacity.max_context * shape.slots > shape.cells &&
      std::ranges::any_of(spec.layers,
                          [&](const auto& l) { return is_cached(placer.model(), l, shape); })) {
    findings.push_back(
        {"shared_pool", Severity::note,
         fmt::format("{} slots share one pool of {} tokens. When long requests fill it "
                     "together, all running requests fail; `oomless serve` prevents that.",
                     shape.slots, format_count(shape.cells.value))});
  }
  findings.push_back(
      {"unbounded_without_gateway", Severity::note,
       "The peak leaves out what only a gateway can bound: the engine's own queue, which "
       "has no limit, oversized request bodies, and logprobs."});
}

void check_arguments(const Arguments& arguments, Footprint& footprint) {
  for (const std::string& name : arguments.unrecognised()) {
    footprint.unmodelled.push_back(
        fmt::format("{}, which llama-server b{} does not have", in_quotes(name), known_build));
  }
  for (const Arguments::Use& use : arguments.uses()) {
    const std::string_view name = use.flag->name();
    if (is_one_of(name, {"--draft", "--draft-min", "--spec-ngram-size-n", "--spec-ngram-size-m",
                         "--spec-ngram-min-hits"})) {
      footprint.refuse("removed_flag",
                       fmt::format("llama-server b{} refuses {}: its --help names the "
                                   "--spec flag that replaces it.",
                                   known_build, use.spelling));
    }
    if (is_one_of(name, {"--docker-repo", "--model-vocoder", "--hf-repo-v", "--lookup-cache-static",
                         "--lookup-cache-dynamic"})) {
      footprint.unmodelled.push_back("the file that " + use.spelling + " loads");
    }
  }
}

}  // namespace oomless::engine::llama_cpp
