#pragma once

#include <span>
#include <string_view>

#include "base/error.h"
#include "engine/engine.h"

namespace oomless::engine {

/// In the order in which they are listed and asked. The generic one is the last.
[[nodiscard]] std::span<const Engine* const> all_engines();

/// Any server that speaks the OpenAI API, and of which nothing else is known.
[[nodiscard]] const Engine& generic_engine();

/// By any of its names, in any case.
[[nodiscard]] Result<const Engine*> find_engine(std::string_view name);

}  // namespace oomless::engine
