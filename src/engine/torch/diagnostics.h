#pragma once

#include "engine/diagnostics.h"

namespace oomless::engine::torch {

/// The lines of PyTorch and of what runs with it: CUDA, NCCL, Ray, Uvicorn.
[[nodiscard]] const Diagnostics& diagnostics();

/// For `Diagnostics::parallelism_flags`, in the spellings that the PyTorch servers have.
[[nodiscard]] std::vector<std::string_view> parallelism_flags();

}  // namespace oomless::engine::torch
