#include "launch/kubernetes/patch.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "launch/kubernetes/quantity.h"

namespace oomless::launch::kube {
namespace {

using Json = nlohmann::ordered_json;

bool changes_something(const Edits& change) {
  return change.memory || change.shared_memory || change.startup || change.liveness ||
         change.readiness;
}

Json probe_json(const ProbeEdit& change, const std::optional<Probe>& before) {
  Json json = Json::object();
  if (const auto& check = change.check) {
    // A probe has one handler, and null removes the old one.
    if (before && before->handler != Probe::Handler::http)
      json[probe_keys.at(static_cast<std::size_t>(before->handler))] = nullptr;
    json["httpGet"] = {{"path", check->path}, {"port", check->port}};
    if (check->uses_tls) json["httpGet"]["scheme"] = "HTTPS";
  }
  if (change.initial_delay_s) json["initialDelaySeconds"] = *change.initial_delay_s;
  if (change.period_s) json["periodSeconds"] = *change.period_s;
  if (change.failure_threshold) json["failureThreshold"] = *change.failure_threshold;
  return json;
}

void change_container(const Container& before, const Edits& change,
                      std::vector<std::string>& volumes, Json& pod) {
  Json json{{"name", before.name}};
  if (change.memory) {
    for (const char* bound : {"requests", "limits"}) {
      json["resources"][bound]["memory"] = format_quantity(*change.memory);
    }
  }
  if (change.startup) json["startupProbe"] = probe_json(*change.startup, before.startup);
  if (change.liveness) json["livenessProbe"] = probe_json(*change.liveness, before.liveness);
  if (change.readiness) json["readinessProbe"] = probe_json(*change.readiness, before.readiness);
  if (change.shared_memory) {
    std::string name = before.shared_memory.volume;
    if (name.empty()) {
      name = "dshm";
      for (int i = 2; std::ranges::count(volumes, name) > 0; ++i) name = fmt::format("dshm-{}", i);
      volumes.push_back(name);
      json["volumeMounts"].push_back({{"name", name}, {"mountPath", "/dev/shm"}});
    }
    const Json folder{{"medium", "Memory"}, {"sizeLimit", format_quantity(*change.shared_memory)}};
    pod["volumes"].push_back({{"name", name}, {"emptyDir", folder}});
  }
  pod[before.role == Container::Role::main ? "containers" : "initContainers"].push_back(json);
}

Json patch_json(const Workload& workload, std::span<const Edits> edits) {
  RolloutEdit rollout = RolloutEdit::none;
  for (const Edits& change : edits) rollout = std::max(rollout, change.rollout);
  Json json = Json::object();
  const char* strategy = workload.kind == "DaemonSet" ? "updateStrategy" : "strategy";
  if (rollout == RolloutEdit::recreate) {
    json["spec"][strategy] = {{"type", "Recreate"}, {"rollingUpdate", nullptr}};
  } else if (rollout == RolloutEdit::no_surge) {
    json["spec"][strategy] = {{"type", "RollingUpdate"},
                              {"rollingUpdate", {{"maxSurge", 0}, {"maxUnavailable", 1}}}};
  }
  std::vector<std::string> volumes = workload.volumes;
  for (const Edits& change : edits) {
    if (!changes_something(change)) continue;
    Json* pod = &json;
    for (const std::string& key : workload.path_to_pod()) pod = &(*pod)[key];
    change_container(workload.containers.at(change.part), change, volumes, *pod);
  }
  return json;
}

std::string dumped(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

/// Text goes without quotes only where no YAML reader takes it for anything else.
std::string yaml_scalar(const Json& json) {
  if (!json.is_string()) return dumped(json);
  const auto& text = json.get_ref<const std::string&>();
  const auto is_plain = [](char c) { return is_letter(c) || is_digit(c) || c == '/' || c == '-'; };
  const bool is_text = !text.empty() && std::ranges::all_of(text, is_plain) &&
                       (is_letter(text.front()) || text.front() == '/' || text.back() == 'i') &&
                       !lists_word("y n yes no on off true false null", lower(text));
  return is_text ? text : dumped(json);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the patch, which is built above.
void write_yaml(const Json& map, std::string lead, std::string& out) {
  const std::string indent(lead.size(), ' ');
  for (const auto& [key, value] : map.items()) {
    out += std::exchange(lead, indent) + key + ":";
    out += value.is_structured() ? "\n" : " " + yaml_scalar(value) + "\n";
    if (value.is_object()) write_yaml(value, indent + "  ", out);
    if (!value.is_array()) continue;
    for (const Json& item : value) write_yaml(item, indent + "- ", out);
  }
}

std::string how_to_apply(const Workload& workload) {
  std::vector<std::string> command{"kubectl", "patch", lower(workload.kind), workload.name};
  if (!workload.name_space.empty()) command.insert(command.end(), {"-n", workload.name_space});
  if (!workload.is_mutable()) command = {"kubectl", "patch", "--local", "-o", "yaml", "-f", "FILE"};
  command.insert(command.end(), {"--patch-file", "patch.yaml"});
  const std::string lead =
      workload.is_mutable()
          ? "Apply it with"
          : fmt::format("A {} cannot be changed in place. Create it anew from the output of",
                        workload.kind);
  return fmt::format("{}:\n  {}\n", lead, printable(shell_join(command)));
}

}  // namespace

Patch make_patch(const Workload& workload, std::span<const Edits> edits) {
  const Json json = patch_json(workload, edits);
  Patch patch{json.empty(), json.empty() ? "{}\n" : "", dumped(json), how_to_apply(workload)};
  write_yaml(json, "", patch.text);
  return patch;
}

}  // namespace oomless::launch::kube
