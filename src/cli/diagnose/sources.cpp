#include "cli/diagnose/sources.h"

#include <algorithm>
#include <ctime>
#include <filesystem>

#include <sys/statvfs.h>

#include "base/input.h"
#include "base/quantity.h"
#include "base/text.h"
#include "diagnose/decoder.h"
#include "platform/host/child_process.h"
#include "platform/host/files.h"
#include "platform/host/memory.h"
#include "platform/host/nvml.h"
#include "platform/net/fetcher.h"

namespace oomless::cli {
namespace {

using diagnose::Incident;
using Words = std::vector<std::string>;

constexpr Duration kubectl_timeout = std::chrono::minutes(5);
constexpr Duration usual_history = std::chrono::hours(6);
constexpr Duration life_of_record = std::chrono::hours(24);
constexpr std::int64_t history_points = 1000;
constexpr Bytes max_history = mebibytes(32);

class Kubectl {
 public:
  Kubectl(const PodOptions& given, Incident& incident) : given_(given), incident_(incident) {}

  /// With `copy`, the start of the output is kept there too.
  Result<> read(const std::string& name, Words words, std::string* copy = nullptr) {
    words.insert(words.begin(), "kubectl");
    words.insert(words.end(), given_.kubectl.begin(), given_.kubectl.end());
    diagnose::Sieve sieve;
    TRY(host::run_program(std::move(words), kubectl_timeout, [&](std::string_view text) {
      sieve.feed(text);
      if (copy != nullptr && copy->size() < yaml::max_input.value) copy->append(text);
    }));
    return incident_.read(name, std::move(sieve).finish());
  }

  void try_to_read(const std::string& name, Words words) {
    if (const Result<> done = read(name, std::move(words)); !done)
      incident_.notes.push_back(
          fmt::format("The {} could not be read: {}.", name, done.error().message));
  }

 private:
  const PodOptions& given_;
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

/// As nvidia-smi's queries would print them.
std::string describe_gpus(const std::vector<host::NvidiaGpu>& gpus) {
  std::string devices = "index, name, memory.used [MiB], memory.total [MiB]\n";
  std::string processes = "index, pid, process_name, used_gpu_memory [MiB]\n";
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    const host::NvidiaGpu& gpu = gpus[index];
    devices += fmt::format("{}, {}, {} MiB, {} MiB\n", index, gpu.name, gpu.used.value >> 20U,
                           gpu.total.value >> 20U);
    for (const host::GpuProcess& process : gpu.processes) {
      std::string name = printable(process.name);
      std::ranges::replace(name, ',', ' ');
      if (process.used)
        processes += fmt::format("{}, {}, {}, {} MiB\n", index, process.pid, name,
                                 process.used->value >> 20U);
    }
  }
  return devices + processes;
}

Result<> read_memory_now(Incident& incident) {
  const host::Memory memory = TRY(host::read_memory());
  std::string text = fmt::format("MemTotal: {} kB\n", memory.physical.value >> 10U);
  if (!memory.limiter.empty()) text += fmt::format("memory.max: {}\n", memory.capacity.value);
  const host::OomCounts counts = host::read_oom_counts(memory);
  if (counts.limit_hits) text += fmt::format("oom {}\n", *counts.limit_hits);
  if (counts.kills) text += fmt::format("oom_kill {}\n", *counts.kills);
  if (struct statvfs shm{}; statvfs("/dev/shm", &shm) == 0 && shm.f_blocks > 0 && shm.f_bavail == 0)
    text += fmt::format("shm {0}M {0}M 0 100% /dev/shm\n", shm.f_blocks * shm.f_frsize >> 20U);
  incident.notes.push_back(fmt::format(
      "Now {} of {} of host RAM is in use{}.", format_size(TRY(host::read_memory_in_use(memory))),
      format_size(memory.capacity), memory.limiter.empty() ? "" : ", in this cgroup"));
  return incident.read("memory counters", text);
}

std::string escaped_for_url(std::string_view text) {
  std::string escaped;
  for (const char c : text)
    escaped += is_letter(c) || is_digit(c) ? std::string(1, c)
                                           : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  return escaped;
}

Result<std::string> usual_query(const Incident& incident) {
  const auto pod = std::ranges::find(incident.workloads, "Pod", &kube::Workload::kind);
  if (pod == incident.workloads.end() || pod->name.empty() || incident.container() == nullptr)
    return fail("the input names no pod: add --pod NAME, or --query with the series of its memory");
  Words labels;
  for (const auto& [label, value] : {std::pair("pod", pod->name),
                                     {"namespace", pod->name_space},
                                     {"container", incident.container()->name}}) {
    if (value.find_first_of("\"\\") != std::string::npos)
      return fail("{} is not a name of Kubernetes", in_quotes(value));
    if (!value.empty()) labels.push_back(fmt::format(R"({}="{}")", label, value));
  }
  return "container_memory_working_set_bytes{" + join(labels, ",") + "}";
}

}  // namespace

Result<> read_file(const std::string& path, Incident& incident) {
  diagnose::Sieve sieve;
  std::string start;
  diagnose::Decoder decoder([&](std::string_view text) {
    start += text.substr(0, telling_start - start.size());
    sieve.feed(text);
  });
  const std::string name = path == "-" ? "standard input" : printable(path);
  TRY(at(name,
         host::read_stream(path, [&](std::string_view bytes) { return decoder.feed(bytes); })));
  if (const std::optional<std::string> fault = TRY(at(name, decoder.finish())))
    incident.notes.push_back(fmt::format("{} was read as far as it goes: {}.", name, *fault));
  if (is_web_page(start)) {  // A browser's copy of a log has the log in it.
    incident.notes.push_back(name + " is a web page, not a plain log.");
  } else {
    TRY(at(name, refuse_stand_in(start)));
  }
  TRY(at(name, incident.read(path == "-" ? path : name, std::move(sieve).finish())));
  if (incident.texts.back().lines().empty()) incident.notes.push_back(name + " is empty.");
  return {};
}

Result<> read_pod(const PodOptions& given, Incident& incident) {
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

Result<> read_this_machine(const engine::Environment& environment, Incident& incident) {
  const std::string folder = state_folder(environment);
  for (const auto& entry : host::list_files(folder, 0)) {
    const std::string path = folder + "/" + entry.first;
    std::error_code error;
    const auto age = std::filesystem::file_time_type::clock::now() -
                     std::filesystem::last_write_time(path, error);
    if (entry.first.starts_with("flight") && !error && age < life_of_record &&
        incident.texts.size() < diagnose::max_sources)
      TRY(read_file(path, incident));
  }
  if (const Result<std::string> log = host::read_kernel_log()) {
    TRY(incident.read("dmesg", *log));
    incident.notes.push_back(
        fmt::format("The kernel's times are seconds since it started, and it is now {}.",
                    split(host::read_text("/proc/uptime").value_or("?"), '.').front()));
  } else {
    incident.notes.push_back(fmt::format(
        "The kernel's log could not be read: {}. Try `sudo dmesg | oomless diagnose -`.",
        log.error().message));
  }
  TRY(read_memory_now(incident));
  const Result<std::vector<host::NvidiaGpu>> gpus = host::read_gpus();
  if (!gpus)
    incident.notes.push_back(fmt::format("The GPUs could not be read: {}.", gpus.error().message));
  if (!gpus || gpus->empty()) return {};
  for (const host::NvidiaGpu& gpu : *gpus) {
    incident.notes.push_back(fmt::format("GPU {} ({}) has {} of {} in use.", &gpu - gpus->data(),
                                         printable(gpu.name), format_size(gpu.used),
                                         format_size(gpu.total)));
  }
  return incident.read("GPUs", describe_gpus(*gpus));
}

Result<> read_history(const HistoryOptions& given, const engine::Environment& environment,
                      Incident& incident) {
  const std::string query = given.query ? *given.query : TRY(usual_query(incident));
  const std::int64_t step =
      given.since.value_or(usual_history) / std::chrono::seconds(history_points) + 1;
  const std::int64_t end = std::time(nullptr);
  std::string url = contains(*given.url, "://") ? *given.url : "http://" + *given.url;
  if (url.ends_with('/')) url.pop_back();
  const auto token = environment.find("PROMETHEUS_TOKEN");
  const net::Fetcher::Reply reply = TRY(net::Fetcher("").get(
      {fmt::format("{}/api/v1/query_range?query={}&start={}&end={}&step={}", url,
                   escaped_for_url(query), end - step * history_points, end, step),
       token == environment.end() ? "" : token->second, max_history}));
  if (reply.head.status != 200 && !reply.body.starts_with('{'))
    return fail("it answers with status {}", reply.head.status);
  if (reply.body.size() >= max_history.value)
    return fail("its answer is over the limit of {}: choose fewer series",
                format_size(max_history));
  const std::vector<diagnose::Reading> readings = TRY(diagnose::read_prometheus(reply.body));
  if (const std::optional<diagnose::History> history = diagnose::judge_history(readings)) {
    incident.history = history;
  } else {
    incident.notes.push_back(
        fmt::format("Prometheus has {} points for {}, too few to tell how memory rose.",
                    readings.size(), printable(query)));
  }
  return {};
}

}  // namespace oomless::cli
