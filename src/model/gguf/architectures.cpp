#include "model/gguf/architectures.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace oomless::model {
namespace {

using A = Architecture;
using enum A::Mixing;
using enum A::Sliding;

// As `load_arch_hparams` in llama.cpp's src/models/*.cpp and `create_memory` in src/llama-model.cpp
// have them. bench/architectures.py checks each row against the engine.
constexpr auto architectures = std::to_array<Architecture>({
    {"apertus arcee arctic baichuan bailingmoe bitnet bloom chatglm codeshell cogvlm "
     "command-r dbrx deci deepseek deepseek2-ocr dots1 ernie4_5 ernie4_5-moe exaone falcon gemma "
     "gpt2 gptneox granite granitemoe grovemoe hunyuan-dense hunyuan-moe hunyuan_vl internlm2 jais "
     "jais2 llama maincoder minicpm minimax-m2 mistral3 mpt nemotron olmo olmoe openelm orion "
     "paddleocr pangu-embedded phi2 phi3 phimoe plamo qwen qwen2 qwen2moe qwen2vl qwen3 qwen3moe "
     "qwen3vl qwen3vlmoe refact seed_oss smollm3 stablelm starcoder starcoder2 xverse"},
    {"chameleon", A::copies_logits},
    {"grok", A::no_flash_attention},
    {"bailingmoe2 glm4 glm4moe", A::skips_ahead_layers},
    {"deepseek2 minicpm3 mistral4 plm", A::latent},
    {"glm-dsa", A::latent | A::skips_ahead_layers},
    {"t5", A::has_encoder},

    {"afmoe olmo2", 0, attention, periodic_if_declared, 4},
    {"cohere2", 0, attention, periodic, 4},
    {"exaone4", 0, attention, periodic_if_64_layers, 4, 4096},
    {"exaone-moe", A::skips_ahead_layers | A::caches_ahead_layers, attention, periodic, 4, 128},
    {"gemma2", 0, attention, periodic, 2, 4096},
    {"gemma3", 0, attention, periodic_if_declared, 6},
    {"gemma3n", 0, attention, periodic, 5, 0, 20},
    {"gemma4 step35", 0, attention, listed},
    {"gpt-oss", 0, attention, periodic, 2},
    {"llama4", A::fixed_window, attention, chunked, 4, 8192},
    {"mimo2", A::skips_ahead_layers, attention, listed},
    {"plamo3", 0, attention, periodic_if_declared, 8},
    {"smallthinker", A::fixed_window | A::full_layer_first, attention, periodic_if_declared, 4,
     4096},

    {"arwkv7 mamba mamba2 rwkv6 rwkv6qwen2 rwkv7", 0, recurrent},
    {"falcon-h1", 0, both},
    {"granitehybrid jamba lfm2moe plamo2", 0, where_no_kv_heads},
    {"kimi-linear", A::latent, where_no_kv_heads},
    {"lfm2", 0, where_no_kv_heads, all_if_declared},
    {"nemotron_h nemotron_h_moe", 0, where_nothing_else},
    {"qwen3next", 0, by_interval},
    {"qwen35 qwen35moe", A::loads_ahead_layers, by_interval},

    {"bert eurobert jina-bert-v2 jina-bert-v3 neo-bert nomic-bert nomic-bert-moe",
     A::no_cache | A::no_logits},
    {"gemma-embedding", A::no_cache | A::no_logits, attention, periodic, 6},
    {"modern-bert", A::no_cache | A::no_logits | A::full_layer_first, attention,
     periodic_if_declared, 3},
    {"llama-embed t5encoder", A::no_logits},
    {"dream llada llada-moe rnd1", A::no_cache},

    // The names that Ollama's own converter gives.
    {"deepseekocr glmocr qwen25vl", A::foreign},
    {"glm4moelite", A::foreign | A::latent},
    {"gptoss", A::foreign, attention, periodic, 2},
    {"olmo3", A::foreign, attention, listed},
});

}  // namespace

const Architecture* find_architecture(std::string_view name) {
  const auto* const found = std::ranges::find_if(
      architectures, [&](const Architecture& row) { return lists_word(row.names, name); });
  return found == architectures.end() ? nullptr : found;
}

}  // namespace oomless::model
