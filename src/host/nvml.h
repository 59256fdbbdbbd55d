#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"

namespace oomless::host {

struct NvidiaGpu {
  std::string name;
  std::string uuid;
  Bytes total;
  Bytes used;  ///< By processes.
};

/// The machine's GPUs, in nvidia-smi's order: none where there is no driver. The library is loaded
/// at run time, so that one binary works with and without it.
[[nodiscard]] Result<std::vector<NvidiaGpu>> read_gpus(
    const std::string& library = "libnvidia-ml.so.1");

/// Those that `CUDA_VISIBLE_DEVICES` lists by index or UUID, up to its first entry that names none.
[[nodiscard]] std::vector<NvidiaGpu> visible_gpus(const std::vector<NvidiaGpu>& all,
                                                  std::string_view list);

}  // namespace oomless::host
