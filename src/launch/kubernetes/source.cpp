
#include "launch/kubernetes/source.h"

#include <algorithm>
#include <utility>

#include "launch/kubernetes/gpu_claim.h"
#include "launch/kubernetes/patch.h"
#include "launch/shell/expand.h"
#include "launch/shell/find_engine.h"

namespace oomless::launch::kube {
namespace {

using engine::Engine;
using engine::Words;

class WorkloadOrigin final : public Origin {
 public:
  explicit WorkloadOrigin(Workload workload)
      : Origin(workload.kind, workload.name, workload.name_space), workload_(std::move(workload)) {}

  Patch patch(std::span<const Edits> edits) const override { return make_patch(workload_, edits); }

 private:
  Workload workload_;
};

/// The container's `command` and `args`, with what the image supplies for those that it lacks.
Words words_of(const Container& container, const Engine* taken_for) {
  const Engine* const engine = taken_for != nullptr ? taken_for : engine_of_image(container.image);
  if (container.command.empty() && engine != nullptr)
    return engine->image_command(container.image.tag, container.args, taken_for == nullptr);
  Words words = container.command;
  words.insert(words.end(), container.args.begin(), container.args.end());
  return words;
}

Result<std::vector<shell::SimpleCommand>> commands_in(const Container& container, Words words) {
  return shell::commands_started_by({std::move(words), container.variables}, container.files);
}

void add_limits(const Workload& workload, const Container& container, Launch& launch) {
  launch.container = {.memory_request = container.memory_request,
                      .memory_limit = container.memory_limit,
                      .limit_key = "resources.limits.memory",
                      .shared_memory = container.shared_memory.limit,
                      .has_default_shared_memory = container.shared_memory.volume.empty(),
                      .gpus = gpu_claim(workload, container, *launch.command.engine),
                      .startup = container.startup,
                      .liveness = container.liveness,
                      .readiness = container.readiness,
                      .files = container.files,
                      .why_file_is_missing = "no ConfigMap in the input is mounted there"};
  launch.schedule = {.replicas = workload.replicas,
                     .is_on_every_node = workload.kind == "DaemonSet",
                     .is_batch = workload.is_batch(),
                     .rollout = workload.rollout,
                     .memory_request = workload.memory_request(),
                     .gpus = workload.gpus()};
}

Result<std::optional<Launch>> launch_in(const Container& container, const std::string& model,
                                        const Engine* taken_for) {
  Words words = words_of(container, taken_for);
  const Words outer_gateway = shell::take_gateway(words);
  std::vector<shell::SimpleCommand> commands = TRY(commands_in(container, std::move(words)));
  std::optional<Launch> launch = TRY(shell::find_engine(commands, model, taken_for));
  if (!launch) return launch;
  if (launch->gateway.empty()) launch->gateway = outer_gateway;
  engine::Command& command = launch->command;
  if (engine_of_image(container.image) == command.engine)
    command.assumed.release = command.engine->release_in_tag(container.image.tag);
  if (shell::lacks_model(*launch)) {
    std::ranges::move(TRY(commands_in(container, container.post_start)),
                      std::back_inserter(commands));
    shell::find_pulled_model(commands, container.variables, *launch);
  }
  return launch;
}

/// With `taken_for`, that engine is what the containers with GPUs run, or else the first container
/// of the only workload.
Result<std::vector<Launch>> launches_in(const std::vector<Workload>& workloads,
                                        const std::string& model, const Engine* taken_for) {
  std::vector<Launch> launches;
  for (const Workload& workload : workloads) {
    std::shared_ptr<const Origin> origin;
    bool is_first = workloads.size() == 1 && workload.gpus() == 0;
    for (std::size_t i = 0; i < workload.containers.size(); ++i) {
      const Container& container = workload.containers[i];
      if (container.role == Container::Role::init) continue;
      if (taken_for != nullptr && container.gpus == 0 && !std::exchange(is_first, false)) continue;
      std::optional<Launch> launch =
          TRY(at(fmt::format("line {}", container.line), launch_in(container, model, taken_for)));
      if (!launch) continue;
      if (!origin) origin = std::make_shared<WorkloadOrigin>(workload);
      add_limits(workload, container, *launch);
      launch->origin = origin;
      launch->part = i;
      launch->container_name = container.name;
      launch->line = container.line;
      launches.push_back(std::move(*launch));
    }
  }
  return launches;
}

class ManifestSource final : public LaunchSource {
 public:
  /// Its errors say best what is wrong with a file that no other form knows.
  bool recognises(const Input& /*input*/) const override { return true; }

  Result<std::vector<Launch>> read(const Input& input) const override {
    const std::vector<Workload> workloads = TRY(read_workloads(input.text));
    std::vector<Launch> launches = TRY(find_launches(workloads, input.model, input.engine));
    if (!launches.empty()) return launches;
    return fail(
        "no container runs an engine that oomless knows. If an image of your own starts one, add "
        "--engine");
  }
};

}  // namespace

Result<std::vector<Launch>> find_launches(const std::vector<Workload>& workloads,
                                          const std::string& model, const Engine* engine) {
  std::vector<Launch> launches = TRY(launches_in(workloads, model, nullptr));
  if (launches.empty() && engine != nullptr) return launches_in(workloads, model, engine);
  return launches;
}

const LaunchSource& source() {
  static const ManifestSource one;
  return one;
}

}  // namespace oomless::launch::kube
