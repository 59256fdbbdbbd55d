#pragma once

// How tensor, pipeline and data parallelism spread a checkpoint over GPUs.

#include <span>
#include <string>

#include "engine/footprint.h"
#include "engine/machine.h"
#include "model/checkpoint/checkpoint.h"

namespace oomless::engine::torch {

/// A bound that keeps the arithmetic meaningful. Real values are far below.
inline constexpr std::uint64_t max_ranks = 4096;

struct Parallelism {
  std::uint64_t tensor = 1;
  std::uint64_t pipeline = 1;
  std::uint64_t data = 1;
  bool experts_span_replicas = false;  ///< The data-parallel ranks share one set of experts.
  std::uint64_t nodes = 1;

  [[nodiscard]] std::uint64_t ranks() const { return (Bytes{tensor} * pipeline * data).value; }
  [[nodiscard]] std::uint64_t local_ranks() const {
    return std::max<std::uint64_t>(ranks() / nodes, 1);
  }
  [[nodiscard]] std::uint64_t stage_of(std::uint64_t rank) const {
    return rank / tensor % pipeline;
  }
};

/// The form that weights take once they are loaded.
struct Loading {
  std::uint64_t value_size = 2;
  std::optional<double> quantized_size;  ///< Bytes a value, where loading quantizes matrices.
  bool with_towers = true;
  bool with_ahead = false;

  [[nodiscard]] Bytes size_of(const model::WeightGroup& group) const;
};

/// One stage of a pipeline, which is all of the model where there is none.
struct Stage {
  Stage(const model::Checkpoint& whole, const Parallelism& ranks, std::uint64_t index);

  const model::Checkpoint& checkpoint;
  const Parallelism& parallelism;
  std::size_t first_layer = 0;
  std::span<const model::Layer> layers;
  bool is_first;
  bool is_last;

  /// On each of its GPUs, with the rotary table.
  [[nodiscard]] Figure weights(const Loading& loading) const;

  /// The same for a draft model, all of which is split over this stage's GPUs.
  [[nodiscard]] Figure draft_weights(const model::Checkpoint& draft, const Loading& loading) const;

  /// One token's place in one layer's KV cache, on each of its GPUs.
  [[nodiscard]] Bytes token_size(const model::Layer& layer, std::uint64_t value_size) const;

  /// One sequence's state in one layer, on each of its GPUs.
  [[nodiscard]] Bytes state_size(const model::Layer& layer, std::uint64_t value_size,
                                 std::uint64_t state_value_size) const;

  /// The most that a forward pass of `tokens` holds at once, apart from its logits.
  [[nodiscard]] Bytes activations(Tokens tokens, std::uint64_t value_size) const;

  /// What the fused kernels for experts keep between passes of `tokens`.
  [[nodiscard]] Bytes expert_workspace(Tokens tokens, std::uint64_t value_size) const;

  /// What the largest tower holds while it makes `tokens`.
  [[nodiscard]] Bytes encoder_activations(Tokens tokens, std::uint64_t value_size) const;

  /// The CUDA graphs for batches of up to `sequences`.
  [[nodiscard]] Bytes graphs(std::uint64_t sequences) const;
};

/// Adds an error for each way in which the model cannot be split so, or the machine is too small
/// for it. False if there is any.
[[nodiscard]] bool check_parallelism(const model::Spec& spec, const Parallelism& parallelism,
                                     const Machine& machine, Footprint& footprint);

}  // namespace oomless::engine::torch
