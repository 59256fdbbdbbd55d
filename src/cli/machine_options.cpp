#include "cli/machine_options.h"

#include "base/quantity.h"
#include "base/text.h"
#include "plan/gpus.h"
#include "platform/host/memory.h"
#include "platform/host/nvml.h"

namespace oomless::cli {
namespace {

using engine::Gpu;

Result<Bytes> as_memory(std::string_view text) {
  const Bytes size = TRY(parse_size(text));
  if (size >= mebibytes(1)) return size;
  return fail("{} is only {} bytes: add a unit, as in 24GiB", in_quotes(text), size.value);
}

/// A card that is sold as 24 GB has 24 GiB, and the difference can be a third of its KV cache.
Result<Bytes> as_gpu_memory(std::string_view text) {
  constexpr std::uint64_t gigabyte = 1'000'000'000;
  const Bytes size = TRY(as_memory(text));
  if (size.value % gigabyte == 0) {
    complain(
        fmt::format("--gpu-memory: {0} GB is {1}. For a card that is sold as {0} GB, give {0}GiB",
                    size.value / gigabyte, format_size(size)));
  }
  return size;
}

engine::Cpu own_cpu() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return engine::Cpu::avx512;
  return __builtin_cpu_supports("avx2") ? engine::Cpu::avx2 : engine::Cpu::plain;
#elif defined(__aarch64__)
  return engine::Cpu::neon;
#else
  return engine::Cpu::plain;
#endif
}

Result<std::vector<Gpu>> own_gpus(const engine::Environment& environment) {
  Result<std::vector<host::NvidiaGpu>> found = host::read_gpus();
  if (!found) {
    return fail("this machine's GPUs cannot be read: {}. Give --gpu, --gpu-memory or --gpus 0",
                found.error().message);
  }
  if (const auto list = environment.find("CUDA_VISIBLE_DEVICES"); list != environment.end()) {
    found = host::visible_gpus(*found, list->second);
  }
  std::vector<Gpu> gpus;
  for (const host::NvidiaGpu& gpu : *found) {
    Gpu& one = gpus.emplace_back(plan::describe_gpu(gpu.name, gpu.total));
    one.name = printable(gpu.name);
    one.held_by_others = gpu.used;
  }
  return gpus;
}

/// For GPUs that may be another machine's, the variable counts only if the command itself sets it.
std::size_t visible_count(std::size_t count, const engine::Command& command) {
  constexpr std::string_view assignment = "CUDA_VISIBLE_DEVICES=";
  for (const std::string& word : command.launcher) {
    if (!word.starts_with(assignment)) continue;
    const std::string_view list = std::string_view(word).substr(assignment.size());
    const bool has_uuids = contains(list, "GPU-") || contains(list, "MIG-");
    return std::min(
        count, has_uuids ? split(list, ',').size()
                         : host::visible_gpus(std::vector<host::NvidiaGpu>(count), list).size());
  }
  return count;
}

Result<std::vector<Gpu>> choose_gpus(const MachineOptions& given, const engine::Command& command) {
  if (given.gpus > engine::max_gpus)
    return fail("--gpus is over the limit of {}", engine::max_gpus);
  if (given.gpus == 0U) {
    if (given.gpu || given.gpu_memory) return fail("--gpus 0 contradicts --gpu and --gpu-memory");
    return std::vector<Gpu>();
  }
  if (given.gpu || given.gpu_memory) {
    const std::string name = given.gpu.value_or("");
    const Gpu one = given.gpu_memory ? plan::describe_gpu(name, *given.gpu_memory)
                                     : TRY(at("--gpu", plan::find_gpu(name)));
    return std::vector(visible_count(given.gpus.value_or(1), command), one);
  }
  std::vector<Gpu> gpus = TRY(own_gpus(command.environment));
  if (given.gpus > gpus.size()) {
    return fail("--gpus is {}, and this machine shows {}: say which kind with --gpu", *given.gpus,
                gpus.size());
  }
  gpus.resize(given.gpus.value_or(gpus.size()));
  return gpus;
}

}  // namespace

std::vector<Option> MachineOptions::options() {
  return {
      {"--gpu", "NAME", "A kind of GPU, such as H100-80GB or \"rtx 4090\". Default: this machine's",
       into(gpu, as_text)},
      {"--gpus", "N", "How many; 0 for the CPU alone", into(gpus, as_count)},
      {"--gpu-memory", "SIZE", "Each GPU's memory, as nvidia-smi reports it, such as 24GiB",
       into(gpu_memory, as_gpu_memory)},
      {"--host-memory", "SIZE", "Default: this machine's RAM, or its cgroup's limit",
       into(host_memory, as_memory)},
  };
}

Result<engine::Machine> describe_machine(const MachineOptions& given,
                                         const engine::Command& command) {
  engine::Machine machine{.gpus = TRY(choose_gpus(given, command)), .cpu = own_cpu()};
  if (given.host_memory) {
    machine.host = *given.host_memory;
    return machine;
  }
  const host::Memory memory = TRY(host::read_memory());
  machine.host = memory.capacity;
  machine.host_limiter = memory.limiter;
  machine.physical = memory.physical;
  machine.available = memory.available;
  return machine;
}

}  // namespace oomless::cli
