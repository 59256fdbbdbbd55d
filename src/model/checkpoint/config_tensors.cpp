#include "model/checkpoint/config_tensors.h"

#include <algorithm>

namespace oomless::model {
namespace {

class TensorLister {
 public:
  TensorLister(const ConfigView& config, const Family& family, const Quantization& quantization,
               const Checkpoint& checkpoint)
      : config_(config),
        family_(family),
        quantization_(quantization),
        checkpoint_(checkpoint),
        width_(checkpoint.spec.width) {}

  /// A tensor that no quantization touches.
  void plain(const std::string& name, std::uint64_t in, std::uint64_t out) {
    const Bytes values = Bytes{in} * out;
    tensors_.push_back({prefix_ + name, values.value, values * checkpoint_.value_size, in > 1});
  }

  void add_layer(const Layer& layer, std::size_t i) {
    prefix_ = fmt::format("model.layers.{}.", i);
    plain("input_layernorm", 1, 2 * width_);
    if (layer.attention) add_attention(*layer.attention);
    if (layer.recurrence) add_recurrence(*layer.recurrence);
    if (layer.dense)
      add_feed_forward(layer.experts ? "mlp.shared_experts." : "mlp.", *layer.dense, width_, 1);
    if (layer.experts) {
      const Experts& experts = *layer.experts;
      plain("mlp.gate.weight", width_, experts.count);
      if (experts.input_width != width_) linear("mlp.latent_proj", width_, 2 * experts.input_width);
      add_feed_forward("mlp.experts.0.", experts.each, experts.input_width, experts.count);
    }
    linear("per_layer_projection", width_, 3 * checkpoint_.spec.per_layer_input);
    prefix_.clear();
  }

  [[nodiscard]] std::vector<StoredTensor> take() && { return std::move(tensors_); }

 private:
  void linear(const std::string& name, std::uint64_t in, std::uint64_t out,
              std::uint64_t count = 1) {
    const std::optional<Bytes> quantized = quantization_.size_of(prefix_ + name, in, out);
    if (quantized) {
      tensors_.push_back({prefix_ + name, 0, *quantized * count, true, false});
    } else {
      plain(name, in, (Bytes{out} * count).value);
    }
  }

  void add_attention(const Attention& attention) {
    const std::uint64_t heads = attention.heads;
    if (const auto& latent = attention.latent) {
      linear("self_attn.q_a_proj", width_, latent->query_rank);
      linear("self_attn.q_b_proj", latent->query_rank > 0 ? latent->query_rank : width_,
             heads * latent->key_length);
      linear("self_attn.kv_a_proj_with_mqa", width_, attention.key_length);
      linear("self_attn.kv_b_proj", latent->kv_rank,
             heads * (latent->key_length - latent->rope_length + latent->value_length));
      linear("self_attn.o_proj", heads * latent->value_length, width_);
      return;
    }
    linear("self_attn.q_proj", width_,
           heads * attention.key_length * (family_.has(Family::gated_query) ? 2 : 1));
    linear("self_attn.o_proj", heads * attention.value_length, width_);
    if (attention.cache == Attention::Cache::borrowed) return;
    linear("self_attn.k_proj", width_, attention.key_width());
    const bool values_are_keys = !attention.window && config_.flag({"attention_k_eq_v"}) == true;
    if (!values_are_keys) linear("self_attn.v_proj", width_, attention.value_width());
  }

  void add_recurrence(const Recurrence& recurrence) {
    const std::uint64_t inner = recurrence.inner_width;
    const bool is_short = recurrence.kind == Recurrence::Kind::short_convolution;
    const bool is_mamba1 = recurrence.kind == Recurrence::Kind::mamba1;
    const std::uint64_t extra = is_short ? inner : is_mamba1 ? 0 : recurrence.heads;
    linear("linear_attn.in_proj", width_, inner + recurrence.convolved_width + extra);
    linear("linear_attn.out_proj", inner, width_);
    plain("linear_attn.conv1d", 1, recurrence.convolution_state + recurrence.convolved_width);
    if (is_mamba1)
      plain("linear_attn.x_proj", 1,
            3 * recurrence.state + (Bytes{inner} * (2 * recurrence.heads)).value);
  }

  void add_feed_forward(const std::string& path, const FeedForward& shape, std::uint64_t width,
                        std::uint64_t count) {
    if (shape.gate != FeedForward::Gate::none)
      linear(path + "gate_proj", width, shape.width, count);
    linear(path + "up_proj", width, shape.width, count);
    linear(path + "down_proj", shape.width, width, count);
  }

  const ConfigView& config_;
  const Family& family_;
  const Quantization& quantization_;
  const Checkpoint& checkpoint_;
  std::uint64_t width_;
  std::string prefix_;
  std::vector<StoredTensor> tensors_;
};

/// A plain transformer, and a two-layer projection into the language model.
Tower add_tower(const ConfigView& root, const ConfigView& tower, std::uint64_t model_width,
                TensorLister& lister) {
  const std::uint64_t width = tower.count({"embed_dim", "hidden_size", "d_model"}).value_or(1024);
  const std::uint64_t inner =
      tower.count({"intermediate_size", "encoder_ffn_dim"}).value_or(4 * width);
  const std::uint64_t layers =
      tower.count({"num_hidden_layers", "depth", "encoder_layers"}).value_or(24);
  const std::string type = tower.text({"model_type"}) + root.text({"model_type"});
  const bool is_gated = tower.text({"hidden_act"}) == "silu" || type.starts_with("pixtral") ||
                        type.starts_with("gemma4") || type.ends_with("qwen2_5_vl");
  const std::uint64_t merged = std::min<std::uint64_t>(
      tower.count({"spatial_merge_size"}).value_or(root.count({"spatial_merge_size"}).value_or(1)),
      16);
  lister.plain("vision_tower.blocks", width,
               (Bytes{4 * width + (is_gated ? 3 : 2) * inner} * layers).value);
  lister.plain("multi_modal_projector", width * merged * merged,
               width * merged * merged + model_width);

  const std::uint64_t side = tower.count({"image_size"}).value_or(0) /
                             std::max<std::uint64_t>(tower.count({"patch_size"}).value_or(14), 1);
  const std::uint64_t tokens = root.count({"mm_tokens_per_image"}).value_or(0);
  return {width, inner,
          std::max<std::uint64_t>(tokens > 0 ? side * side / tokens : merged * merged, 1)};
}

}  // namespace

std::vector<StoredTensor> imply_tensors(const ConfigView& root, const ConfigView& config,
                                        const Family& family, const Quantization& quantization,
                                        Checkpoint& checkpoint) {
  const Spec& spec = checkpoint.spec;
  TensorLister lister(config, family, quantization, checkpoint);
  lister.plain("model.embed_tokens", spec.vocabulary, spec.width);
  lister.plain("model.embed_tokens_per_layer", spec.vocabulary,
               spec.per_layer_input * spec.layers.size());
  if (family.has(Family::learned_positions))
    lister.plain("model.wpe", spec.trained_context.value, spec.width);
  if (spec.has_logits) lister.plain("lm_head", spec.width, spec.vocabulary);
  for (std::size_t i = 0; i < spec.layers.size(); ++i) lister.add_layer(spec.layers[i], i);
  const std::uint64_t ahead =
      config.count({"num_nextn_predict_layers", "mtp_num_hidden_layers"}).value_or(0);
  for (std::size_t i = 0; i < std::min<std::uint64_t>(ahead, 8); ++i)
    lister.add_layer(spec.layers.back(), spec.layers.size() + i);
  for (const std::string_view sense : {"vision_config", "audio_config"}) {
    if (root.any({sense}).is_object())
      checkpoint.towers.push_back(add_tower(root, root.child({sense}), spec.width, lister));
  }
  return std::move(lister).take();
}

}  // namespace oomless::model
