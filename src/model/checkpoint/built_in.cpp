#include "model/checkpoint/built_in.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.h"

namespace oomless::model {
namespace {

constexpr auto built_in_models = std::to_array<BuiltIn>({
    {"llama-3.2-1b", "meta-llama/Llama-3.2-1B-Instruct", "llama", 2048, 16, 32, 8, 8192, 128256,
     131072, R"("tie_word_embeddings":true)"},
    {"llama-3.2-3b", "meta-llama/Llama-3.2-3B-Instruct", "llama", 3072, 28, 24, 8, 8192, 128256,
     131072, R"("tie_word_embeddings":true)"},
    {"llama-3.1-8b", "meta-llama/Llama-3.1-8B-Instruct", "llama", 4096, 32, 32, 8, 14336, 128256,
     131072},
    {"llama-3.3-70b", "meta-llama/Llama-3.3-70B-Instruct", "llama", 8192, 80, 64, 8, 28672, 128256,
     131072},
    {"llama-3.1-405b", "meta-llama/Llama-3.1-405B-Instruct", "llama", 16384, 126, 128, 8, 53248,
     128256, 131072},
    {"llama-4-scout", "meta-llama/Llama-4-Scout-17B-16E-Instruct", "llama4_text", 5120, 48, 40, 8,
     8192, 202048, 10485760,
     R"("num_local_experts":16,"num_experts_per_tok":1,"interleave_moe_layer_step":1,
        "vision_config":{"hidden_size":1408,"num_hidden_layers":34,"intermediate_size":5632})"},
    {"mistral-7b", "mistralai/Mistral-7B-Instruct-v0.3", "mistral", 4096, 32, 32, 8, 14336, 32768,
     32768},
    {"mistral-small-3.1-24b", "mistralai/Mistral-Small-3.1-24B-Instruct-2503", "mistral", 5120, 40,
     32, 8, 32768, 131072, 131072,
     R"("head_dim":128,"spatial_merge_size":2,"vision_config":{"model_type":"pixtral",
        "hidden_size":1024,"num_hidden_layers":24})"},
    {"mixtral-8x7b", "mistralai/Mixtral-8x7B-Instruct-v0.1", "mixtral", 4096, 32, 32, 8, 14336,
     32000, 32768, R"("num_local_experts":8,"num_experts_per_tok":2)"},
    {"phi-4", "microsoft/phi-4", "phi3", 5120, 40, 40, 10, 17920, 100352, 16384},
    {"granite-3.3-8b", "ibm-granite/granite-3.3-8b-instruct", "granite", 4096, 40, 32, 8, 12800,
     49159, 131072, R"("tie_word_embeddings":true)"},
    {"qwen2.5-0.5b", "Qwen/Qwen2.5-0.5B-Instruct", "qwen2", 896, 24, 14, 2, 4864, 151936, 32768,
     R"("tie_word_embeddings":true)"},
    {"qwen2.5-7b", "Qwen/Qwen2.5-7B-Instruct", "qwen2", 3584, 28, 28, 4, 18944, 152064, 32768},
    {"qwen2.5-32b", "Qwen/Qwen2.5-32B-Instruct", "qwen2", 5120, 64, 40, 8, 27648, 152064, 32768},
    {"qwen2.5-72b", "Qwen/Qwen2.5-72B-Instruct", "qwen2", 8192, 80, 64, 8, 29568, 152064, 32768},
    {"qwen3-0.6b", "Qwen/Qwen3-0.6B", "qwen3", 1024, 28, 16, 8, 3072, 151936, 40960,
     R"("tie_word_embeddings":true)"},
    {"qwen3-4b", "Qwen/Qwen3-4B", "qwen3", 2560, 36, 32, 8, 9728, 151936, 40960,
     R"("tie_word_embeddings":true)"},
    {"qwen3-8b", "Qwen/Qwen3-8B", "qwen3", 4096, 36, 32, 8, 12288, 151936, 40960},
    {"qwen3-14b", "Qwen/Qwen3-14B", "qwen3", 5120, 40, 40, 8, 17408, 151936, 40960},
    {"qwen3-32b", "Qwen/Qwen3-32B", "qwen3", 5120, 64, 64, 8, 25600, 151936, 40960},
    {"qwen3-30b-a3b", "Qwen/Qwen3-30B-A3B", "qwen3_moe", 2048, 48, 32, 4, 768, 151936, 40960,
     R"("head_dim":128,"num_experts":128,"num_experts_per_tok":8)"},
    {"qwen3-235b-a22b", "Qwen/Qwen3-235B-A22B", "qwen3_moe", 4096, 94, 64, 4, 1536, 151936, 40960,
     R"("head_dim":128,"num_experts":128,"num_experts_per_tok":8)"},
    {"qwen3-next-80b-a3b", "Qwen/Qwen3-Next-80B-A3B-Instruct", "qwen3_next", 2048, 48, 16, 2, 512,
     151936, 262144,
     R"("head_dim":256,"linear_conv_kernel_dim":4,"linear_key_head_dim":128,
        "linear_num_key_heads":16,"linear_num_value_heads":32,"linear_value_head_dim":128,
        "num_experts":512,"num_experts_per_tok":10,"n_shared_experts":1)"},
    {"qwen3.5-9b", "Qwen/Qwen3.5-9B", "qwen3_5_text", 4096, 32, 16, 4, 12288, 248320, 262144,
     R"("head_dim":256,"linear_conv_kernel_dim":4,"linear_key_head_dim":128,
        "linear_num_key_heads":16,"linear_num_value_heads":32,"linear_value_head_dim":128,
        "mamba_ssm_dtype":"float32","vision_config":{"hidden_size":1152,"depth":27,
        "intermediate_size":4304,"spatial_merge_size":2})"},
    {"gemma-2-9b", "google/gemma-2-9b-it", "gemma2", 3584, 42, 16, 8, 14336, 256000, 8192},
    {"gemma-3-4b", "google/gemma-3-4b-it", "gemma3_text", 2560, 34, 8, 4, 10240, 262208, 131072,
     R"("sliding_window":1024,"mm_tokens_per_image":256,"vision_config":{"hidden_size":1152,
        "depth":27,"intermediate_size":4304,"image_size":896})"},
    {"gemma-3-12b", "google/gemma-3-12b-it", "gemma3_text", 3840, 48, 16, 8, 15360, 262208, 131072,
     R"("sliding_window":1024,"mm_tokens_per_image":256,"vision_config":{"hidden_size":1152,
        "depth":27,"intermediate_size":4304,"image_size":896})"},
    {"gemma-3-27b", "google/gemma-3-27b-it", "gemma3_text", 5376, 62, 32, 16, 21504, 262208, 131072,
     R"("head_dim":128,"sliding_window":1024,"mm_tokens_per_image":256,
        "vision_config":{"hidden_size":1152,"depth":27,"intermediate_size":4304,"image_size":896})"},
    {"gpt-oss-20b", "openai/gpt-oss-20b", "gpt_oss", 2880, 24, 64, 8, 2880, 201088, 131072,
     R"("num_local_experts":32,"head_dim":64,"sliding_window":128,"num_experts_per_tok":4,
        "quantization_config":{"quant_method":"mxfp4"})"},
    {"gpt-oss-120b", "openai/gpt-oss-120b", "gpt_oss", 2880, 36, 64, 8, 2880, 201088, 131072,
     R"("num_local_experts":128,"head_dim":64,"sliding_window":128,"num_experts_per_tok":4,
        "quantization_config":{"quant_method":"mxfp4"})"},
    {"deepseek-v2-lite", "deepseek-ai/DeepSeek-V2-Lite-Chat", "deepseek_v2", 2048, 27, 16, 16,
     10944, 102400, 163840,
     R"("kv_lora_rank":512,"qk_nope_head_dim":128,"qk_rope_head_dim":64,"v_head_dim":128,
        "first_k_dense_replace":1,"moe_intermediate_size":1408,"n_routed_experts":64,
        "n_shared_experts":2,"num_experts_per_tok":6)"},
    {"deepseek-r1", "deepseek-ai/DeepSeek-R1", "deepseek_v3", 7168, 61, 128, 128, 18432, 129280,
     163840,
     R"("kv_lora_rank":512,"qk_nope_head_dim":128,"qk_rope_head_dim":64,"v_head_dim":128,
        "q_lora_rank":1536,"first_k_dense_replace":3,"moe_intermediate_size":2048,
        "n_routed_experts":256,"n_shared_experts":1,"num_experts_per_tok":8,
        "num_nextn_predict_layers":1,"quantization_config":{"quant_method":"fp8",
        "weight_block_size":[128,128]})"},
});

}  // namespace

std::string BuiltIn::config() const {
  return fmt::format(
      R"({{"model_type":"{}","hidden_size":{},"num_hidden_layers":{},"num_attention_heads":{},)"
      R"("num_key_value_heads":{},"intermediate_size":{},"vocab_size":{},)"
      R"("max_position_embeddings":{}{}{}}})",
      type, width, layers, heads, kv_heads, inner_width, vocabulary, context,
      more.empty() ? "" : ",", more);
}

std::span<const BuiltIn> all_built_in() { return built_in_models; }

const BuiltIn* find_built_in(std::string_view name) {
  const std::string key = letters_and_digits(name);
  const auto* const found = std::ranges::find_if(built_in_models, [&](const BuiltIn& model) {
    return equal_ignoring_case(name, model.repository) || key == letters_and_digits(model.name) ||
           key == letters_and_digits(base_name(model.repository));
  });
  return found == built_in_models.end() ? nullptr : found;
}

const BuiltIn& nearest_built_in(std::string_view name) {
  return *std::ranges::min_element(built_in_models, {},
                                   [key = letters_and_digits(name)](const BuiltIn& model) {
                                     return edit_distance(key, letters_and_digits(model.name));
                                   });
}

}  // namespace oomless::model
