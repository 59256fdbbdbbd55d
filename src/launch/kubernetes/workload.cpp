#include "launch/kubernetes/workload.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace oomless::launch::kube {
namespace {

using Role = Container::Role;

constexpr std::string_view workload_kinds =
    "Pod Deployment StatefulSet DaemonSet ReplicaSet Job CronJob";

struct Object {
  std::string kind;
  Node node;

  [[nodiscard]] std::string name() const {
    const Node metadata = node["metadata"];
    return (metadata["name"] ? metadata["name"] : metadata["generateName"]).text();
  }
  [[nodiscard]] std::string name_space() const { return node["metadata"]["namespace"].text(); }
};

/// With lists unpacked. The items of a `PodList` do not repeat their kind.
Result<std::vector<Object>> objects_in(const std::vector<Node>& documents) {
  std::vector<Object> objects;
  std::vector<Object> pending;
  for (std::size_t i = documents.size(); i-- > 0;) pending.push_back({"", documents[i]});
  while (!pending.empty()) {
    Object object = std::move(pending.back());
    pending.pop_back();
    if (const Node kind = object.node["kind"]) object.kind = kind.text();
    const bool is_array = object.node.type() == Node::Type::list;
    if (!is_array && !object.kind.ends_with("List")) {
      objects.push_back(std::move(object));
      continue;
    }
    const std::span<const Node> items =
        TRY((is_array ? object.node : object.node["items"]).items());
    const std::string kind = is_array ? "" : object.kind.substr(0, object.kind.size() - 4);
    for (std::size_t i = items.size(); i-- > 0;) pending.push_back({kind, items[i]});
  }
  return objects;
}

bool is_workload(const Object& object) {
  // Other API groups reuse these names for other things.
  const std::string version = object.node["apiVersion"].text();
  return lists_word(workload_kinds, object.kind) && !contains(version, ".");
}

tl::unexpected<Error> no_workload(const std::vector<Object>& objects) {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> kinds;
  for (const Object& object : objects) {
    const std::string kind = in_quotes(object.kind);
    if (!object.kind.empty() && kinds.size() < most_named && std::ranges::count(kinds, kind) == 0)
      kinds.push_back(kind);
  }
  if (kinds.empty()) return fail("it holds no Kubernetes object: nothing in it has a `kind`");
  return fail("it has {}, and the `kind` of a workload is one of: {}", join(kinds, ", "),
              workload_kinds);
}

/// A count, or a percentage of `replicas`.
Result<std::uint64_t> read_pods(const Node& node, std::string otherwise, std::uint64_t replicas,
                                bool rounds_up) {
  const std::string text = node ? node.text() : std::move(otherwise);
  const bool is_share = text.ends_with('%');
  const auto number = parse_number<std::uint32_t>(text.substr(0, text.size() - (is_share ? 1 : 0)));
  if (!number) {
    return fail("{}: {} is neither a count nor a percentage", node.place(), in_quotes(text));
  }
  return is_share ? (*number * replicas + (rounds_up ? 99 : 0)) / 100 : *number;
}

Result<std::optional<Rollout>> read_rollout(const Node& spec, const Workload& workload) {
  const bool is_daemon = workload.kind == "DaemonSet";
  if (!is_daemon && workload.kind != "Deployment") return std::nullopt;
  const Node strategy = spec[is_daemon ? "updateStrategy" : "strategy"];
  TRY(strategy.fields());
  if (is_one_of(strategy["type"].text(), {"Recreate", "OnDelete"})) return std::nullopt;
  const Node rolling = strategy["rollingUpdate"];
  Rollout rollout{
      TRY(read_pods(rolling["maxSurge"], is_daemon ? "0" : "25%", workload.replicas, true)),
      TRY(read_pods(rolling["maxUnavailable"], is_daemon ? "1" : "25%", workload.replicas,
                    is_daemon))};
  if (rollout.surge == 0) rollout.unavailable = std::max<std::uint64_t>(rollout.unavailable, 1);
  if (rollout.surge > 0 && is_daemon) rollout.unavailable = 0;
  return rollout;
}

Result<> read_node_labels(const Node& pod, Workload& workload) {
  const Node terms = pod["affinity"]["nodeAffinity"]
                        ["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
  for (const Node& term : TRY(terms.items())) {
    for (const Node& rule : TRY(term["matchExpressions"].items())) {
      if (rule["operator"].text() != "In") continue;
      for (std::string& value : TRY(rule["values"].words())) {
        workload.node_labels[rule["key"].text()].push_back(std::move(value));
      }
    }
  }
  for (const auto& [key, value] : TRY(pod["nodeSelector"].fields())) {
    workload.node_labels[key] = {value.text()};
  }
  return {};
}

Result<Workload> read_workload(const Object& object, const ConfigMaps& config_maps) {
  Workload workload{object.kind, object.name(), object.name_space(), object.node.line()};
  const Node spec = object.node["spec"];
  const Node job = object.kind == "CronJob" ? spec["jobTemplate"]["spec"] : spec;
  workload.replicas = TRY((workload.is_batch() ? job["parallelism"] : spec["replicas"]).count(1));
  workload.rollout = TRY(read_rollout(spec, workload));

  Node pod = object.node;
  for (const std::string& key : workload.path_to_pod()) pod = pod[key];
  if (TRY(pod["containers"].items()).empty()) {
    return fail("{}: {} has no {}.containers", object.node.place(), workload.title(),
                join(workload.path_to_pod(), "."));
  }
  for (const Node& node : TRY(pod["initContainers"].items())) {
    Container container = TRY(read_container(node, pod, config_maps));
    container.role = node["restartPolicy"].text() == "Always" ? Role::sidecar : Role::init;
    workload.containers.push_back(std::move(container));
  }
  for (const Node& node : TRY(pod["containers"].items())) {
    workload.containers.push_back(TRY(read_container(node, pod, config_maps)));
  }
  for (const Node& volume : TRY(pod["volumes"].items())) {
    workload.volumes.push_back(volume["name"].text());
  }
  workload.runtime_class = pod["runtimeClassName"].text();
  TRY(read_node_labels(pod, workload));
  return workload;
}

/// An object with no namespace goes wherever it is applied, so it matches any.
ConfigMaps config_maps_for(const std::string& name_space, const std::vector<Object>& all) {
  ConfigMaps found;
  for (const Object& map : all) {
    const std::string own = map.name_space();
    if (own == name_space) found[map.name()] = map.node["data"];
    if (own.empty() || name_space.empty()) found.emplace(map.name(), map.node["data"]);
  }
  found.erase("");
  return found;
}

/// What runs together is summed. An init container runs only beside the sidecars before it.
template <class Size>
Size pod_total(const std::vector<Container>& containers, Size (*size_of)(const Container&)) {
  Size running{};
  Size most{};
  for (const Container& container : containers) {
    most = std::max(most, running + size_of(container));
    if (container.role != Role::init) running += size_of(container);
  }
  return most;
}

}  // namespace

std::string Workload::title() const { return kind + "/" + printable(name); }

std::vector<std::string> Workload::path_to_pod() const {
  if (kind == "Pod") return {"spec"};
  if (kind == "CronJob") return {"spec", "jobTemplate", "spec", "template", "spec"};
  return {"spec", "template", "spec"};
}

Bytes Workload::memory_request() const {
  return pod_total<Bytes>(
      containers, [](const Container& one) { return one.memory_request.value_or(Amount{}).size; });
}

std::uint64_t Workload::gpus() const {
  return pod_total<std::uint64_t>(containers, [](const Container& one) { return one.gpus; });
}

Result<std::vector<Workload>> read_workloads(const std::string& text) {
  const std::vector<Object> objects = TRY(objects_in(TRY(yaml::read_documents(text))));
  if (std::ranges::none_of(objects, is_workload)) return no_workload(objects);
  std::vector<Object> config_maps;
  std::set<std::vector<std::string>> present;
  for (const Object& object : objects) {
    if (object.kind == "ConfigMap") config_maps.push_back(object);
    if (is_workload(object)) present.insert({object.kind, object.name_space(), object.name()});
  }
  std::vector<Workload> workloads;
  std::map<std::string, ConfigMaps> visible;
  for (const Object& object : objects) {
    if (!is_workload(object)) continue;
    const std::string name_space = object.name_space();
    const auto is_present = [&](const Node& owner) {
      return present.contains({owner["kind"].text(), name_space, owner["name"].text()});
    };
    const auto owners = TRY(object.node["metadata"]["ownerReferences"].items());
    if (std::ranges::any_of(owners, is_present)) continue;
    if (!visible.contains(name_space))
      visible[name_space] = config_maps_for(name_space, config_maps);
    workloads.push_back(TRY(read_workload(object, visible[name_space])));
  }
  return workloads;
}

}  // namespace oomless::launch::kube
