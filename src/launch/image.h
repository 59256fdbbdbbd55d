#pragma once

#include <string>
#include <string_view>

#include "engine/engine.h"

namespace oomless::launch {

struct Image {
  std::string repository;
  std::string tag;  ///< Empty where there is none, or only a digest.
};

[[nodiscard]] Image read_image(std::string_view reference);

/// The engine whose official image this is, under any registry or mirror, or null.
[[nodiscard]] const engine::Engine* engine_of_image(const Image& image);

}  // namespace oomless::launch
