#include "cli/plan/manifest.h"

#include <algorithm>
#include <cstdio>

#include "base/text.h"
#include "cli/plan/manifest_output.h"
#include "model/hub/library.h"
#include "plan/scheduling.h"
#include "platform/host/files.h"

namespace oomless::cli {
namespace {

using plan::Server;

/// Each takes a search for settings, and perhaps a visit to the Hub.
constexpr std::size_t max_servers = 200;

Result<std::vector<Server>> choose_servers(const std::vector<kube::Workload>& workloads,
                                           const ManifestOptions& given,
                                           const ManifestRequest& request) {
  std::vector<Server> servers =
      TRY(plan::find_servers(workloads, request.command.assumed.model, request.command.engine));
  if (servers.empty()) {
    return fail(
        "no container runs an engine that oomless knows. If an image of your own starts one, add "
        "--engine");
  }
  const std::string first = servers.front().workload->title();
  std::erase_if(servers, [&](const Server& server) {
    const kube::Workload& one = *server.workload;
    return given.workload && !is_one_of(lower(*given.workload), {one.name, lower(one.title()),
                                                                 one.name_space + "/" + one.name});
  });
  if (servers.empty()) {
    return fail("--workload: {} runs no engine here; {} does", in_quotes(*given.workload), first);
  }
  if (servers.size() > max_servers) {
    return fail("it has more engines than the limit of {}: name one with --workload", max_servers);
  }
  return servers;
}

/// The node, with only the GPUs that the container sees.
Result<engine::Machine> describe_node(MachineOptions given, const Server& server) {
  const plan::GpuClaim claim = plan::claim_of(server);
  const auto count = static_cast<std::uint32_t>(std::min<std::uint64_t>(claim.count, UINT32_MAX));
  const bool is_counted = server.container->gpus > 0;
  given.gpus =
      is_counted ? std::min(count, given.gpus.value_or(count)) : given.gpus.value_or(count);
  if (given.gpus == 0U) {
    given.gpu.reset();
    given.gpu_memory.reset();
  } else if (contains(server.container->gpu_resource, "/mig-") && !given.gpu_memory) {
    return fail("{} is a part of a GPU: give its size with --gpu-memory",
                printable(server.container->gpu_resource));
  } else if (!given.gpu && !given.gpu_memory) {
    if (const auto gpu = TRY(plan::selected_gpu(*server.workload))) given.gpu = gpu->name;
  }
  // The manifest's variables are as much a part of its command as a launcher's.
  engine::Command command = server.command;
  if (const auto visible = command.variable("CUDA_VISIBLE_DEVICES");
      server.unknown.empty() && visible)
    command.set_variable("CUDA_VISIBLE_DEVICES", visible);
  Result<engine::Machine> machine = describe_machine(given, command);
  if (machine || given.gpu || given.gpu_memory || given.gpus == 0U) return machine;
  return fail(
      "it uses {} GPU{} of a kind that the manifest does not name, and that this machine does not "
      "have: say which with --gpu or --gpu-memory",
      *given.gpus, given.gpus > 1U ? "s" : "");
}

Result<PlannedServer> plan_one(Server server, const ManifestOptions& given,
                               const ManifestRequest& request, engine::Library& library) {
  engine::Assumptions assumed = request.command.assumed;
  assumed.model = server.command.assumed.model;
  if (assumed.release.empty()) assumed.release = server.command.assumed.release;
  server.command.assumed = std::move(assumed);
  const plan::Cluster cluster{request.machine.host_memory, request.machine.gpus,
                              given.cluster_gpus};
  engine::Machine node = TRY(describe_node(request.machine, server));
  node.overlaps = request.overlap;
  plan::ServerPlan planned = TRY(plan::plan_server(server, node, cluster, given.margin, library));
  return PlannedServer{std::move(server), std::move(planned)};
}

Result<std::vector<PlannedServer>> plan_all(const std::vector<kube::Workload>& workloads,
                                            const ManifestOptions& given,
                                            const ManifestRequest& request,
                                            const engine::Environment& environment) {
  // The manifest's variables have no say in where models are looked for, or where a token goes.
  hub::Library library({.kind = engine::Kind::generic, .environment = environment});
  std::vector<PlannedServer> all;
  for (const Server& server : TRY(choose_servers(workloads, given, request))) {
    all.push_back(TRY(at(fmt::format("line {}: {}", server.container->line, server.title()),
                         plan_one(server, given, request, library))));
  }
  return all;
}

}  // namespace

std::vector<Option> ManifestOptions::options() {
  return {
      {"-f,--file", "FILE", "A Kubernetes manifest, or - for standard input", into(file, as_text)},
      {"--workload", "NAME", "With -f: only this one, as NAME, KIND/NAME or NAMESPACE/NAME",
       into(workload, as_text)},
      {"--cluster-gpus", "N", "With -f: the GPUs that the workload can be scheduled on",
       into(cluster_gpus, as_count)},
      {"--margin", "SIZE|N%", "With -f: what the patch adds to the peak. Default: 10%",
       into(margin, plan::parse_margin)},
      {"--patch", "", "With -f: print only the patch, for kubectl patch --patch-file",
       into(patch, as_switch)},
  };
}

Result<Exit> plan_manifest(const ManifestOptions& given, const ManifestRequest& request,
                           const Invocation& invocation) {
  if (!given.file) return fail("--workload, --cluster-gpus, --margin and --patch need -f FILE");
  if (request.command.model || !invocation.command.empty()) {
    return fail("-f takes the command from the manifest; --model stands in for its model");
  }
  if (request.command.context || request.command.concurrency) {
    return fail("-f plans a manifest as it is written, so it takes no --context or --concurrency");
  }
  if (given.patch && request.json) return fail("--patch and --json: the JSON has the patch in it");
  const bool is_piped = given.file == "-";
  const std::string name = is_piped ? "standard input" : printable(*given.file);
  const std::string text = TRY(is_piped ? host::read_standard_input(yaml::max_input)
                                        : host::read_text(*given.file, yaml::max_input));
  const std::vector<kube::Workload> workloads = TRY(at(name, kube::read_workloads(text)));
  const std::vector<PlannedServer> all =
      TRY(at(name, plan_all(workloads, given, request, invocation.environment)));

  const std::string output = given.patch    ? TRY(at(name, manifest_patch(all)))
                             : request.json ? manifest_json(all, request.explain)
                                            : manifest_text(all, request.explain, request.style);
  std::fputs(output.c_str(), stdout);
  const plan::Verdict worst = request.strict ? plan::Verdict::fits : plan::Verdict::tight;
  const auto is_good = [&](const PlannedServer& one) {
    return one.planned.plan.verdict <= worst && !one.has_error();
  };
  return std::ranges::all_of(all, is_good) ? Exit::done : Exit::no;
}

}  // namespace oomless::cli
