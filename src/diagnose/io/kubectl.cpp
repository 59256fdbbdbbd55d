#include "base/text.h"
#include "diagnose/io/sources.h"
#include "platform/host/child_process.h"

namespace oomless::diagnose {
namespace {

using Words = std::vector<std::string>;

constexpr Duration kubectl_timeout = std::chrono::minutes(5);

class Kubectl {
 public:
  Kubectl(const PodSource& given, Incident& incident) : given_(given), incident_(incident) {}

  /// With `copy`, the start of the output is kept there too.
  Result<> read(const std::string& name, Words words, std::string* copy = nullptr) {
    words.insert(words.begin(), "kubectl");
    words.insert(words.end(), given_.kubectl.begin(), given_.kubectl.end());
    LogFilter filter;
    TRY(host::run_program(std::move(words), kubectl_timeout, [&](std::string_view text) {
      filter.feed(text);
      if (copy != nullptr && copy->size() < yaml::max_input.value) copy->append(text);
    }));
    return incident_.read(name, std::move(filter).finish());
  }

  void try_to_read(const std::string& name, Words words) {
    if (const Result<> done = read(name, std::move(words)); !done)
      incident_.notes.push_back(
          fmt::format("The {} could not be read: {}.", name, done.error().message));
  }

 private:
  const PodSource& given_;
  Incident& incident_;
};

/// For the pods of the same Deployment, of any template.
std::string selector_of_siblings(const yaml::Node& pod) {
  Words labels;
  for (const auto& [key, value] :
       pod["metadata"]["labels"].fields().value_or(std::span<const yaml::Node::Field>())) {
    // Charts put the release's version in labels, and that is what a rollout changes.
    if (!contains(key, "hash") && !contains(key, "version") && !contains(key, "chart"))
      labels.push_back(key + "=" + value.text());
  }
  return join(labels, ",");
}

bool has_restarted(const yaml::Node& pod, const std::string& container) {
  for (const std::string_view list : {"containerStatuses", "initContainerStatuses"}) {
    for (const yaml::Node& status :
         pod["status"][list].items().value_or(std::span<const yaml::Node>())) {
      if (status["name"].text() == container)
        return static_cast<bool>(status["lastState"]["terminated"]);
    }
  }
  return false;
}

}  // namespace

Result<> read_pod(const PodSource& given, Incident& incident) {
  const std::string name(base_name(*given.pod));
  if (name.empty() || name.starts_with('-'))
    return fail("--pod: {} is not a pod's name", in_quotes(*given.pod));
  Kubectl kubectl(given, incident);
  std::string text;
  TRY(at("--pod", kubectl.read("pod", {"get", "pod", name, "--output=json"}, &text)));
  const std::vector<yaml::Node> documents = TRY(at("--pod", yaml::read_documents(text)));
  if (given.container) incident.ended_container = *given.container;
  if (documents.empty() || incident.container() == nullptr)
    return fail("--pod: kubectl's answer is not a pod");
  const yaml::Node& pod = documents.front();
  const std::string container = incident.container()->name;
  if (container != given.container.value_or(container))
    return fail("--container: the pod has no {}; it has {}", in_quotes(*given.container),
                in_quotes(container));

  const std::string node = pod["spec"]["nodeName"].text();
  if (has_restarted(pod, container))
    kubectl.try_to_read("previous log", {"logs", name, "--previous", "--container=" + container});
  if (!node.empty()) kubectl.try_to_read("log", {"logs", name, "--container=" + container});
  kubectl.try_to_read(
      "events",
      {"get", "events", "--field-selector=involvedObject.uid=" + pod["metadata"]["uid"].text()});
  if (const std::string selector = selector_of_siblings(pod); !selector.empty()) {
    Words words{"get", "pods", "--selector=" + selector};
    if (!node.empty()) words.push_back("--field-selector=spec.nodeName=" + node);
    kubectl.try_to_read("pods beside it", std::move(words));
  }
  return {};
}

}  // namespace oomless::diagnose
