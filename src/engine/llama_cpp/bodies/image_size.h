#pragma once

#include <cstdint>
#include <string_view>

namespace oomless::engine::llama_cpp {

/// The pixels that the header of a PNG, JPEG, GIF or BMP file declares, or zero for anything else.
/// Those of a 16-bit PNG count twice. `base64` may be a data URL.
[[nodiscard]] std::uint64_t declared_pixels(std::string_view base64);

}  // namespace oomless::engine::llama_cpp
