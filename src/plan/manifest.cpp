#include "plan/manifest.h"

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "plan/container_library.h"
#include "plan/probes.h"
#include "plan/scheduling.h"

namespace oomless::plan {
namespace {

using engine::Device;
using engine::Footprint;

/// Of one replica, even where the plan has two.
Figure own_total(const Footprint& footprint, Device device) {
  const Figure all = footprint.total(device);
  const Figure other = footprint.size_of(device, "other_replica");
  return {all.expected - other.expected, all.low - other.low, all.high - other.high, all.basis};
}

engine::Machine confined(engine::Machine node, const kube::Container& container,
                         const Cluster& cluster) {
  node.physical = cluster.node_memory;
  node.available.reset();
  if (!container.memory_limit) return node;
  const Bytes limit = container.memory_limit->size * (node.overlaps ? 2 : 1);
  if (cluster.node_memory && *cluster.node_memory < limit) return node;
  node.host = limit;
  node.host_limiter = "resources.limits.memory";
  return node;
}

Plan unknown_plan(const Server& server, const engine::Machine& machine) {
  Plan plan{Footprint(machine.gpus.size())};
  plan.summary = fmt::format("Unknown: the command depends on {}.", join(server.unknown, "; on "));
  plan.footprint.findings.push_back({"unresolved_value", Severity::warning, plan.summary});
  return plan;
}

/// Checks a container's memory, its /dev/shm and its request of the node.
class ResourceCheck {
 public:
  ResourceCheck(const Server& server, const Cluster& cluster, std::optional<Figure> peak,
                std::vector<Finding>& findings)
      : workload_(*server.workload),
        container_(*server.container),
        cluster_(cluster),
        peak_(peak),
        findings_(findings) {}

  void check_limit() {
    const std::optional<kube::Amount>& limit = container_.memory_limit;
    if (!limit) {
      report("no_memory_limit", Severity::warning,
             "The container has no memory limit, so it can use up the node's memory, and other "
             "pods are evicted or killed with it.");
    } else if (limit->size < (peak_ ? peak_->high : mebibytes(1))) {
      const bool is_likely = !peak_ || limit->size < peak_->expected;
      report("memory_limit_too_low", is_likely ? Severity::error : Severity::warning,
             fmt::format("The memory limit is {}{}. It {} be OOMKilled.{}", spelled(*limit),
                         needs(), is_likely ? "is likely to" : "may", unit_hint(*limit)));
    } else if (const auto& request = container_.memory_request;
               peak_ && request.value_or(kube::Amount{}).size < peak_->expected) {
      report("memory_request_too_low", Severity::warning,
             fmt::format("The memory request is {}{}. A pod above its request is the first to be "
                         "evicted.",
                         request ? spelled(*request) : "0", needs()));
    }
  }

  void check_node() {
    const Bytes request = workload_.memory_request();
    if (cluster_.node_memory && request > *cluster_.node_memory) {
      report("request_exceeds_node", Severity::error,
             fmt::format("The pod requests {} of memory and the node has {}, so it stays Pending.",
                         format_size(request), format_size(*cluster_.node_memory)));
    }
    const std::uint64_t each = workload_.gpus();
    if (cluster_.node_gpus > 0U && cluster_.node_gpus < each) {
      findings_.push_back(
          {"request_exceeds_node", Severity::error,
           fmt::format("The pod requests {} GPUs and the node has {}, so it stays Pending.", each,
                       *cluster_.node_gpus)});
    }
  }

  /// Returns the size to give /dev/shm, if it has too little.
  std::optional<Bytes> check_shared_memory(const Footprint& footprint, const Margin& margin) {
    const std::optional<Bytes> limit = container_.shared_memory.limit;
    if (!limit || *limit >= footprint.shared_memory) return std::nullopt;
    const bool is_likely = *limit < footprint.size_of(footprint.host(), "shared_memory").expected;
    findings_.push_back(
        {"shm_too_small", is_likely ? Severity::error : Severity::warning,
         fmt::format("/dev/shm has {}{}, and the engine's processes need up to {} there, which "
                     "also counts against the memory limit.",
                     format_size(*limit),
                     container_.shared_memory.volume.empty() ? ", a container's default" : "",
                     format_size(footprint.shared_memory))});
    return margin.over(footprint.shared_memory);
  }

  /// The request and limit to set. The margin gives way to the node's size, and the peak does not.
  [[nodiscard]] std::optional<Bytes> memory_to_set(std::optional<Margin> margin) const {
    if (!peak_ || (!margin && !is_faulty_)) return std::nullopt;
    const Bytes wanted = round_up(margin.value_or(Margin{}).over(peak_->high), mebibytes(1).value);
    if (!cluster_.node_memory) return wanted;
    const Bytes others =
        workload_.memory_request() - container_.memory_request.value_or(kube::Amount{}).size;
    const Bytes room = mebibytes((*cluster_.node_memory - others).value / mebibytes(1).value);
    return room < peak_->high ? std::nullopt : std::optional(std::min(wanted, room));
  }

 private:
  static std::string spelled(const kube::Amount& amount) { return printable(amount.spelling); }

  static std::string_view unit_hint(const kube::Amount& amount) {
    if (amount.spelling.ends_with('m')) return " The suffix m means thousandths of a byte: use Mi.";
    return amount.size < mebibytes(1) ? " A number without a suffix is in bytes." : "";
  }

  [[nodiscard]] std::string needs() const {
    if (!peak_) return {};
    return fmt::format(", and the container needs about {}, up to {}", format_size(peak_->expected),
                       format_size(peak_->high));
  }

  void report(std::string code, Severity severity, std::string message) {
    findings_.push_back({std::move(code), severity, std::move(message)});
    is_faulty_ = true;
  }

  const kube::Workload& workload_;
  const kube::Container& container_;
  const Cluster& cluster_;
  std::optional<Figure> peak_;
  std::vector<Finding>& findings_;
  bool is_faulty_ = false;
};

void check_gpu_request(const Server& server, const Cluster& cluster,
                       std::vector<Finding>& findings) {
  const kube::Workload& workload = *server.workload;
  if (claim_of(server).kind == GpuClaim::Kind::unreserved) {
    findings.push_back({"no_gpu_request", Severity::warning,
                        "The container requests no GPU. It gets one only if the runtime hands it "
                        "the node's, and other pods can be given the same."});
  }
  const std::uint64_t each = workload.gpus();
  if (cluster.gpus && each > 0 && *cluster.gpus / each < workload.replicas) {
    findings.push_back(
        {"request_exceeds_node", Severity::error,
         fmt::format("{} GPUs have room for {} of the {} pods, which request {} each. The others "
                     "stay Pending.",
                     *cluster.gpus, *cluster.gpus / each, workload.replicas, each)});
  }
}

/// A pod that is never scheduled, or whose engine fails on /dev/shm, does not fit.
void merge_findings(const std::vector<Finding>& found, Plan& plan) {
  std::vector<Finding>& findings = plan.footprint.findings;
  std::erase_if(findings, [](const Finding& one) { return one.code == "needs_shared_memory"; });
  findings.insert(findings.begin(), found.begin(), found.end());
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  if (plan.verdict > Verdict::tight) return;
  const auto is_error = [](const Finding& one) { return one.severity == Severity::error; };
  const auto fatal = std::ranges::find_if(found, [&](const Finding& one) {
    return is_error(one) && is_one_of(one.code, {"shm_too_small", "request_exceeds_node"});
  });
  if (fatal != found.end()) {
    plan.verdict = Verdict::does_not_fit;
    plan.summary = "Will not start. " + fatal->message;
  } else if (const auto errors = std::ranges::count_if(found, is_error); errors > 0) {
    plan.summary += fmt::format(" But the manifest has {} error{}.", errors, errors > 1 ? "s" : "");
  }
}

}  // namespace

Result<Margin> parse_margin(std::string_view text) {
  text = trim(text);
  if (text.ends_with('%')) {
    const auto percent = parse_number<double>(trim(text.substr(0, text.size() - 1)));
    if (percent >= 0.0 && percent <= 1000.0) return Margin{*percent / 100};
  } else if (const Result<Bytes> size = parse_size(text);
             size && (text == "0" || *size >= mebibytes(1))) {
    return Margin{0, *size};
  }
  return fail("{} is not a margin; write it like 20% or 2Gi", in_quotes(text));
}

Result<ServerPlan> plan_server(const Server& server, engine::Machine node, const Cluster& cluster,
                               std::optional<Margin> margin, engine::Library& library) {
  const engine::Machine machine = confined(std::move(node), *server.container, cluster);
  ContainerLibrary files(*server.container, library);
  Plan plan = server.unknown.empty() ? TRY(make_plan(server.command, machine, files))
                                     : unknown_plan(server, machine);
  const Footprint& footprint = plan.footprint;

  // An engine that refuses its settings may do so before anything is sized.
  std::optional<Figure> peak;
  std::optional<Bytes> weights;
  std::optional<bool> holds_two;
  if (plan.verdict != Verdict::unknown && !footprint.devices[footprint.host()].empty()) {
    peak = own_total(footprint, footprint.host());
    weights = footprint.size_of(footprint.host(), "weights").expected;
    for (Device gpu = 0; gpu < footprint.host(); ++gpu) {
      *weights += footprint.size_of(gpu, "weights").expected;
      const bool has_room = own_total(footprint, gpu).expected * 2 <= capacity_of(machine, gpu);
      holds_two = holds_two.value_or(true) && has_room;
    }
  }

  std::vector<Finding> findings = server.findings;
  ResourceCheck resources(server, cluster, peak, findings);
  resources.check_limit();
  resources.check_node();
  kube::ContainerChange change{server.container, resources.memory_to_set(margin),
                               resources.check_shared_memory(footprint, margin.value_or(Margin{}))};
  const bool is_daemon = server.workload->kind == "DaemonSet";
  const kube::Patch::Strategy strategy =
      check_rollout(server, is_daemon ? cluster.node_gpus : cluster.gpus, holds_two, findings);
  check_probes(server, weights, library, findings, change);
  check_gpu_request(server, cluster, findings);
  merge_findings(findings, plan);
  return ServerPlan{std::move(plan), machine, {strategy, {change}}};
}

}  // namespace oomless::plan
