#include "plan/probes.h"

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "engine/frontage.h"

namespace oomless::plan {
namespace {

using engine::Kind;
using kube::Probe;

constexpr std::uint64_t patched_period_s = 10;

/// From a container's start until its engine is ready.
struct LoadTime {
  std::uint64_t low_s = 0;
  std::uint64_t expected_s = 0;
  std::uint64_t high_s = 0;
};

/// These are assumptions, not measurements. The rates are those of a local NVMe disk, a cloud disk,
/// and a network volume or a download. Imports, compiling and capturing graphs come on top.
LoadTime load_time(Kind kind, Bytes weights) {
  const LoadTime fixed = kind == Kind::llama_cpp ? LoadTime{1, 2, 15} : LoadTime{20, 60, 180};
  const std::uint64_t megabytes = weights.value / 1'000'000;
  return {fixed.low_s + megabytes / 2000, fixed.expected_s + megabytes / 500,
          fixed.high_s + megabytes / 150};
}

/// How an engine, or the gateway in front of it, faces probes.
struct Front {
  std::optional<std::uint16_t> port;
  std::string health_path = "/health";
  bool uses_tls = false;
  bool is_loopback = false;
  bool opens_early = false;  ///< Its port accepts connections while it loads.

  /// Nothing where the kubelet cannot be told how to reach it.
  [[nodiscard]] std::optional<kube::HealthCheck> check() const {
    if (!port || is_loopback) return std::nullopt;
    return kube::HealthCheck{health_path, *port, uses_tls};
  }
};

/// Ollama and Transformers load a model on its first request.
bool loads_on_demand(const Server& server) {
  return server.command.kind == Kind::ollama || server.command.kind == Kind::transformers;
}

std::optional<std::uint16_t> port_in(std::string_view address) {
  return parse_number<std::uint16_t>(address.substr(address.rfind(':') + 1));
}

Front front_of(const Server& server, engine::Library& library) {
  const engine::Command& command = server.command;
  const Result<engine::Frontage> frontage = read_frontage(command, library);
  Front front{.port = frontage ? std::optional(frontage->port) : std::nullopt,
              .uses_tls = frontage && !frontage->certificate_file.empty(),
              .opens_early = command.kind == Kind::llama_cpp || !server.gateway.empty()};
  if (frontage) front.health_path.insert(0, frontage->prefix);
  // Images set a host of their own, so only one that the manifest names counts.
  std::string host = flag_value(command.arguments, "--host").value_or("");
  if (command.kind == Kind::ollama) {
    host = command.variable("OLLAMA_HOST").value_or("");
    front = {front.port, server.gateway.empty() ? "/" : "/health"};
  }
  if (const auto address = flag_value(server.gateway, "--listen")) {
    host = *address;
    front.port = port_in(host);
  }
  front.is_loopback = host.starts_with("127.") || host.starts_with("localhost");
  return front;
}

/// What a probe does while the model loads.
enum class WhileLoading { fails, passes, not_known };

WhileLoading behaviour_of(const Probe& probe, const Server& server, const Front& front) {
  const bool asks_gateway = !server.gateway.empty() && contains(probe.target, "/livez");
  if (probe.handler == "exec") {
    if (asks_gateway || contains(probe.target, "pgrep") || contains(probe.target, "pidof"))
      return WhileLoading::passes;
    const bool asks = contains(probe.target, "/health") || contains(probe.target, "/v1/models");
    return asks ? WhileLoading::fails : WhileLoading::not_known;
  }
  if (probe.handler == "grpc" || (front.port && probe.port != front.port))
    return WhileLoading::not_known;
  const bool passes = probe.handler == "tcpSocket" ? front.opens_early : asks_gateway;
  return passes ? WhileLoading::passes : WhileLoading::fails;
}

class ProbeCheck {
 public:
  ProbeCheck(const Server& server, Front front, std::vector<Finding>& findings,
             kube::ContainerChange& change)
      : server_(server),
        container_(*server.container),
        front_(std::move(front)),
        findings_(findings),
        change_(change) {}

  void check_liveness(Bytes weights) {
    const bool startup_decides = does(container_.startup, WhileLoading::fails);
    if (does(container_.startup, WhileLoading::not_known) ||
        (!startup_decides && !does(container_.liveness, WhileLoading::fails)))
      return;
    const Probe& probe = startup_decides ? *container_.startup : *container_.liveness;
    const LoadTime load = load_time(server_.command.kind, weights);
    if (probe.patience_s() >= load.high_s) return;
    const bool is_likely = probe.patience_s() < load.expected_s;
    findings_.push_back(
        {"liveness_before_load", is_likely ? Severity::error : Severity::warning,
         fmt::format("The {} probe gives up after {} s, and loading {} of weights takes about {} s "
                     "({} to {} s, by the storage). The container {} be restarted before it is "
                     "ready, again and again.",
                     startup_decides ? "startup" : "liveness", probe.patience_s(),
                     format_size(weights), load.expected_s, load.low_s, load.high_s,
                     is_likely ? "is likely to" : "may")});
    // Twice the slowest load: patience costs nothing once the probe has passed.
    if (startup_decides) {
      change_.startup = {.failure_threshold = 2 * load.high_s / probe.period_s + 2};
    } else if (front_.check()) {
      change_.startup = {front_.check(), std::nullopt, patched_period_s,
                         2 * load.high_s / patched_period_s + 2};
    } else {
      change_.liveness = {.initial_delay_s = load.high_s};
    }
  }

  void check_readiness(std::optional<Bytes> weights) {
    const std::optional<Probe>& probe = container_.readiness;
    if (server_.workload->is_batch()) return;
    if (loads_on_demand(server_)) {
      findings_.push_back({"loads_on_first_request", Severity::note,
                           "This engine answers probes with no model loaded, so its first request "
                           "waits for the load."});
      if (probe || container_.startup) return;
    } else {
      // A pod is not ready until its startup probe has passed.
      if (container_.startup && !does(container_.startup, WhileLoading::passes)) return;
      if (probe && !does(probe, WhileLoading::passes)) return;
      if (probe && weights &&
          probe->initial_delay_s >= load_time(server_.command.kind, *weights).high_s)
        return;
    }
    findings_.push_back(
        {"readiness_before_load", Severity::warning,
         fmt::format("{}, so the pod is sent requests that fail, and a rollout ends the old pod "
                     "too soon.",
                     probe ? "The readiness probe passes while the model is still loading"
                           : "With no readiness probe it counts as ready as soon as it starts")});
    if (front_.check()) change_.readiness = {front_.check()};
  }

 private:
  [[nodiscard]] bool does(const std::optional<Probe>& probe, WhileLoading what) const {
    return probe && behaviour_of(*probe, server_, front_) == what;
  }

  const Server& server_;
  const kube::Container& container_;
  Front front_;
  std::vector<Finding>& findings_;
  kube::ContainerChange& change_;
};

}  // namespace

void check_probes(const Server& server, std::optional<Bytes> weights, engine::Library& library,
                  std::vector<Finding>& findings, kube::ContainerChange& change) {
  ProbeCheck check(server, front_of(server, library), findings, change);
  if (weights && !loads_on_demand(server)) check.check_liveness(*weights);
  check.check_readiness(weights);
}

}  // namespace oomless::plan
