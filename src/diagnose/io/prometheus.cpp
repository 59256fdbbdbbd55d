#include <algorithm>
#include <ctime>

#include <boost/url/encode.hpp>
#include <boost/url/grammar/alnum_chars.hpp>

#include "base/quantity.h"
#include "base/text.h"
#include "diagnose/io/sources.h"
#include "platform/net/fetcher.h"

namespace oomless::diagnose {
namespace {

constexpr Duration default_history = std::chrono::hours(6);
constexpr std::int64_t history_points = 1000;
constexpr Bytes max_history = mebibytes(32);

Result<std::string> default_query(const Incident& incident) {
  const auto pod = std::ranges::find(incident.workloads, "Pod", &kube::Workload::kind);
  if (pod == incident.workloads.end() || pod->name.empty() || incident.container() == nullptr)
    return fail("the input names no pod: add --pod NAME, or --query with the series of its memory");
  std::vector<std::string> labels;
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

Result<> read_history(const PrometheusSource& given, const Environment& environment,
                      Incident& incident) {
  const std::string query = given.query ? *given.query : TRY(default_query(incident));
  const std::int64_t step =
      given.since.value_or(default_history) / std::chrono::seconds(history_points) + 1;
  const std::int64_t end = std::time(nullptr);
  std::string url = contains(*given.url, "://") ? *given.url : "http://" + *given.url;
  if (url.ends_with('/')) url.pop_back();
  const auto token = environment.find("PROMETHEUS_TOKEN");
  const net::Fetcher::Reply reply = TRY(net::Fetcher("").get(
      {fmt::format("{}/api/v1/query_range?query={}&start={}&end={}&step={}", url,
                   boost::urls::encode(query, boost::urls::grammar::alnum_chars),
                   end - step * history_points, end, step),
       token == environment.end() ? "" : token->second, max_history}));
  if (reply.head.status != 200 && !reply.body.starts_with('{'))
    return fail("it answers with status {}", reply.head.status);
  if (reply.body.size() >= max_history.value)
    return fail("its answer is over the limit of {}: choose fewer series",
                format_size(max_history));
  const std::vector<MemorySample> points = TRY(read_prometheus(reply.body));
  if (const std::optional<MemoryHistory> history = classify_history(points)) {
    incident.history = history;
  } else {
    incident.notes.push_back(
        fmt::format("Prometheus has {} points for {}, too few to tell how memory rose.",
                    points.size(), printable(query)));
  }
  return {};
}

}  // namespace oomless::diagnose
