#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"

namespace oomless::host {

inline constexpr const char* nvml_library = "libnvidia-ml.so.1";

struct GpuProcess {
  unsigned pid = 0;  ///< The machine's, which a container does not share.
  std::string name;  ///< Empty where it cannot be seen from here.
  std::optional<Bytes> used;
};

struct NvidiaGpu {
  std::string name;
  std::string uuid;
  Bytes total;
  Bytes used;  ///< By processes.
  std::vector<GpuProcess> processes;
};

/// NVIDIA's library, kept open. It is loaded at run time, so that one binary works with and without
/// it.
class Nvml {
 public:
  [[nodiscard]] static Result<Nvml> open(const std::string& library = nvml_library);

  /// The machine's GPUs, in nvidia-smi's order: none where there is no driver.
  [[nodiscard]] Result<std::vector<NvidiaGpu>> read() const;

 private:
  std::shared_ptr<void> library_;
};

/// Opens the library for one reading.
[[nodiscard]] Result<std::vector<NvidiaGpu>> read_gpus(const std::string& library = nvml_library);

/// Those that `CUDA_VISIBLE_DEVICES` lists by index or UUID, up to its first entry that names none.
[[nodiscard]] std::vector<NvidiaGpu> visible_gpus(const std::vector<NvidiaGpu>& all,
                                                  std::string_view list);

}  // namespace oomless::host
