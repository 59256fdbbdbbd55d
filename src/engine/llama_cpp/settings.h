#pragma once

#include <cstdint>
#include <optional>

#include "base/error.h"
#include "base/units.h"
#include "engine/llama_cpp/arguments.h"

namespace oomless::engine::llama_cpp {

inline constexpr std::uint64_t cell_padding = 256;
inline constexpr std::uint32_t max_slots = 256;

struct Settings {
  std::optional<Tokens> context;
  bool unified = true;
};

[[nodiscard]] Result<Settings> read_settings(const Arguments& arguments);

}  // namespace oomless::engine::llama_cpp
