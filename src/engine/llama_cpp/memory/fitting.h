#pragma once

#include <functional>

#include "engine/llama_cpp/memory/buffers.h"

namespace oomless::engine::llama_cpp {

using ShapeFor = std::function<Shape(Tokens context)>;

/// The context that the engine ends up with: the given one, or as much of the trained one as its
/// `--fit` leaves. As `common_params_fit_impl` in common/fit.cpp does it.
[[nodiscard]] Tokens fit_context(const Placer& placer, const ShapeFor& shape_for);

/// The layout that the engine ends up with: the given one, or as much on the GPUs as leaves their
/// margins free. With `experts_first`, experts go to the host before any whole layer does.
[[nodiscard]] Layout fit_layout(const Placer& placer, const Shape& shape, bool experts_first);

}  // namespace oomless::engine::llama_cpp
