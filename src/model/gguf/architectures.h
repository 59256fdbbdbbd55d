#pragma once

#include <cstdint>
#include <string_view>

namespace oomless::model {

/// What a GGUF's architecture name implies, and its metadata does not say.
struct Architecture {
  /// Which layers keep a recurrent state.
  enum class Mixing {
    attention,
    recurrent,
    both,  ///< Every layer has attention too.
    where_no_kv_heads,
    where_nothing_else,  ///< Neither KV heads nor a feed-forward width.
    by_interval,         ///< All but every `full_attention_interval`th.
  };

  /// Which layers have a window.
  enum class Sliding {
    never,  ///< Whatever the file says.
    periodic,
    periodic_if_declared,
    periodic_if_64_layers,
    chunked,  ///< Periodic, unless the declared window is zero.
    listed,
    all_if_declared,
  };

  enum Trait : std::uint16_t {
    no_cache = 1U << 0U,
    no_logits = 1U << 1U,
    full_layer_first = 1U << 2U,  ///< In each period, rather than last.
    fixed_window = 1U << 3U,      ///< The declared size is ignored.
    latent = 1U << 4U,
    no_flash_attention = 1U << 5U,
    skips_ahead_layers = 1U << 6U,   ///< Multi-token-prediction layers are not loaded.
    caches_ahead_layers = 1U << 7U,  ///< They get a KV cache all the same.
    loads_ahead_layers = 1U << 8U,
    foreign =
        1U << 9U,  ///< Written by another converter, and not loaded by the GGUF reference engine.
    has_encoder = 1U << 10U,  ///< Beside its decoder.
    copies_logits = 1U << 11U,
  };

  std::string_view names;  ///< Separated by spaces.
  unsigned traits = 0;
  Mixing mixing = Mixing::attention;
  Sliding sliding = Sliding::never;
  std::uint32_t period = 0;
  std::uint32_t window = 0;         ///< Where the file declares none.
  std::uint32_t cached_layers = 0;  ///< If not zero, later layers borrow their caches.

  [[nodiscard]] bool has(Trait trait) const { return (traits & trait) != 0; }
};

/// Null for an architecture that is not known.
[[nodiscard]] const Architecture* find_architecture(std::string_view name);

}  // namespace oomless::model
