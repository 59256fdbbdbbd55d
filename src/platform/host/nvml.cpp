#include "platform/host/nvml.h"

#include <algorithm>
#include <array>
#include <climits>
#include <span>

#include <dlfcn.h>

#include "base/text.h"

namespace oomless::host {
namespace {

// The parts of nvml.h that are used.
constexpr int driver_not_loaded = 9;
struct MemoryV1 {
  unsigned long long total, free, used;  // `used` includes the driver's own.
};
struct MemoryV2 {
  unsigned version = sizeof(MemoryV2) | 2U << 24U;
  unsigned long long total = 0, reserved = 0, free = 0, used = 0;
};

struct ProcessV2 {
  unsigned pid;
  unsigned long long used;
  unsigned gpu_instance, compute_instance;
};

class Calls {
 public:
  explicit Calls(void* library) : library_(library) {}

  /// NVML's status, which is zero for success.
  template <class... Args>
  int status_of(const char* name, Args... args) const {
    constexpr int function_not_found = 13;
    auto* const function = reinterpret_cast<int (*)(Args...)>(dlsym(library_, name));
    return function == nullptr ? function_not_found : function(args...);
  }

  template <class... Args>
  Result<> call(const char* name, Args... args) const {
    const int status = status_of(name, args...);
    if (status != 0) return fail("{} fails with status {}", name, status);
    return {};
  }

  [[nodiscard]] std::vector<GpuProcess> read_processes(void* device) const {
    std::vector<GpuProcess> processes;
    for (const char* name :
         {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3"}) {
      std::array<ProcessV2, 256> found{};
      unsigned count = found.size();
      if (!call(name, device, &count, found.data())) continue;
      for (const ProcessV2& one :
           std::span(found).first(std::min<std::size_t>(count, found.size()))) {
        if (std::ranges::count(processes, one.pid, &GpuProcess::pid) > 0) continue;
        GpuProcess& process = processes.emplace_back(GpuProcess{one.pid});
        std::array<char, 257> path{};
        if (call("nvmlSystemGetProcessName", one.pid, path.data(), 256U))
          process.name = path.data();
        if (one.used != ULLONG_MAX) process.used = Bytes{one.used};
      }
    }
    return processes;
  }

  [[nodiscard]] Result<NvidiaGpu> read_one(unsigned index) const {
    constexpr unsigned text_size = 96;
    void* device = nullptr;
    std::array<char, text_size + 1> name{};
    std::array<char, text_size + 1> uuid{};
    TRY(call("nvmlDeviceGetHandleByIndex_v2", index, &device));
    TRY(call("nvmlDeviceGetName", device, name.data(), text_size));
    TRY(call("nvmlDeviceGetUUID", device, uuid.data(), text_size));
    unsigned partitioned = 0;
    unsigned pending = 0;
    if (call("nvmlDeviceGetMigMode", device, &partitioned, &pending) && partitioned != 0) {
      return fail("GPU {} is split by MIG, and a slice's memory is not read", index);
    }
    if (MemoryV2 memory; call("nvmlDeviceGetMemoryInfo_v2", device, &memory)) {
      return NvidiaGpu{
          name.data(), uuid.data(), {memory.total}, {memory.used}, read_processes(device)};
    }
    MemoryV1 memory{};
    TRY(call("nvmlDeviceGetMemoryInfo", device, &memory));
    return NvidiaGpu{
        name.data(), uuid.data(), {memory.total}, {memory.used}, read_processes(device)};
  }

  [[nodiscard]] Result<std::vector<NvidiaGpu>> read_all() const {
    unsigned count = 0;
    TRY(call("nvmlDeviceGetCount_v2", &count));
    std::vector<NvidiaGpu> gpus;
    for (unsigned index = 0; index < count; ++index) gpus.push_back(TRY(read_one(index)));
    return gpus;
  }

 private:
  void* library_;
};

}  // namespace

Result<Nvml> Nvml::open(const std::string& library) {
  std::unique_ptr<void, int (*)(void*)> handle(dlopen(library.c_str(), RTLD_NOW), dlclose);
  Nvml nvml;
  const int status = handle ? Calls(handle.get()).status_of("nvmlInit_v2") : driver_not_loaded;
  if (status == driver_not_loaded) return nvml;
  if (status != 0) return fail("nvmlInit_v2 fails with status {}", status);
  nvml.library_.reset(handle.release(), [](void* opened) {
    Calls(opened).status_of("nvmlShutdown");
    dlclose(opened);
  });
  return nvml;
}

Result<std::vector<NvidiaGpu>> Nvml::read() const {
  return library_ ? Calls(library_.get()).read_all() : std::vector<NvidiaGpu>();
}

Result<std::vector<NvidiaGpu>> read_gpus(const std::string& library) {
  return TRY(Nvml::open(library)).read();
}

std::vector<NvidiaGpu> visible_gpus(const std::vector<NvidiaGpu>& all, std::string_view list) {
  std::vector<NvidiaGpu> visible;
  for (std::string_view entry : split(list, ',')) {
    entry = trim(entry);
    auto gpu = std::ranges::find_if(all, [&](const NvidiaGpu& one) {
      return entry.starts_with("GPU-") && one.uuid.starts_with(entry);
    });
    if (const auto index = parse_number<std::uint16_t>(entry); index && *index < all.size()) {
      gpu = all.begin() + *index;
    }
    if (gpu == all.end()) break;
    visible.push_back(*gpu);
  }
  return visible;
}

}  // namespace oomless::host
