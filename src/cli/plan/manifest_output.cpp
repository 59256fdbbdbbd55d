#include "cli/plan/manifest_output.h"

#include <algorithm>

#include "base/text.h"
#include "cli/json.h"
#include "cli/plan/output.h"

namespace oomless::cli {
namespace {

/// One patch for all of a workload's engines.
kube::Patch patch_for(const kube::Workload& workload, const std::vector<PlannedServer>& all) {
  kube::Patch patch;
  for (const auto& [server, planned] : all) {
    if (server.workload != &workload) continue;
    patch.strategy = std::max(patch.strategy, planned.patch.strategy);
    std::ranges::copy(planned.patch.containers, std::back_inserter(patch.containers));
  }
  return patch;
}

PlanView view_of(const PlannedServer& one, bool explain) {
  return {.plan = one.planned.plan, .machine = one.planned.machine, .explain = explain};
}

std::string patch_text(const kube::Workload& workload, const kube::Patch& patch,
                       const report::Style& style) {
  if (patch.is_empty()) return {};
  std::vector<std::string> command{"kubectl", "patch", lower(workload.kind), workload.name};
  if (!workload.name_space.empty()) command.insert(command.end(), {"-n", workload.name_space});
  if (!workload.is_mutable()) command = {"kubectl", "patch", "--local", "-o", "yaml", "-f", "FILE"};
  command.insert(command.end(), {"--patch-file", "patch.yaml"});
  std::string text =
      fmt::format("\n{} (--patch prints it alone)\n", style.paint(report::Tone::strong, "Patch"));
  const std::string yaml = kube::to_yaml(patch, workload);
  for (const std::string_view line : split(trim(yaml), '\n')) text += fmt::format("  {}\n", line);
  text += workload.is_mutable()
              ? "Apply it with:\n"
              : fmt::format("A {} cannot be changed in place. Create it anew from the output of:\n",
                            workload.kind);
  return text + fmt::format("  {}\n", printable(shell_join(command)));
}

Json server_json(const PlannedServer& one, const std::vector<PlannedServer>& all, bool explain) {
  const kube::Workload& workload = *one.server.workload;
  const engine::Command& command = one.server.command;
  Json json{{"kind", workload.kind},
            {"name", workload.name},
            {"namespace", or_null(workload.name_space)},
            {"container", one.server.container->name},
            {"line", one.server.container->line},
            {"command", command.words_without_secrets()},
            {"release", or_null(command.assumed.release)}};
  json.update(Json::parse(to_json(view_of(one, explain))));
  const kube::Patch patch = patch_for(workload, all);
  json["patch"] = patch.is_empty() ? Json() : Json::parse(kube::to_json(patch, workload));
  return json;
}

}  // namespace

bool PlannedServer::has_error() const {
  return std::ranges::count(planned.plan.footprint.findings, Severity::error, &Finding::severity) >
         0;
}

std::string manifest_text(const std::vector<PlannedServer>& all, bool explain,
                          const report::Style& style) {
  std::string text;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const plan::Server& server = all[i].server;
    text += fmt::format("{}{} (line {})\n", i > 0 ? "\n\n" : "",
                        style.paint(report::Tone::strong, server.title()), server.container->line);
    text += to_text(view_of(all[i], explain), style);
    if (i + 1 < all.size() && all[i + 1].server.workload == server.workload) continue;
    text += patch_text(*server.workload, patch_for(*server.workload, all), style);
  }
  return text;
}

std::string manifest_json(const std::vector<PlannedServer>& all, bool explain) {
  const auto worst = std::ranges::max_element(all, {}, [](const PlannedServer& one) {
    const plan::Verdict verdict = one.planned.plan.verdict;
    return std::tuple(verdict == plan::Verdict::does_not_fit, verdict == plan::Verdict::unknown,
                      one.has_error(), verdict, !one.planned.patch.is_empty());
  });
  const Json top = server_json(*worst, all, explain);
  Json json = Json::parse(to_json(view_of(*worst, explain)));
  json["findings"] = Json::array();
  json["patch"] = top["patch"];
  json["workload"] = worst->server.workload->title();
  for (const PlannedServer& one : all) {
    Json entry = server_json(one, all, explain);
    entry.erase("schema");
    json["workloads"].push_back(std::move(entry));
  }
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    for (const PlannedServer& one : all) {
      for (const Finding& finding : one.planned.plan.footprint.findings) {
        if (finding.severity != severity) continue;
        json["findings"].push_back({{"code", finding.code},
                                    {"severity", name_of(severity)},
                                    {"message", finding.message},
                                    {"workload", one.server.workload->title()},
                                    {"container", one.server.container->name}});
      }
    }
  }
  return printed(json);
}

Result<std::string> manifest_patch(const std::vector<PlannedServer>& all) {
  const kube::Workload* chosen = nullptr;
  for (const auto& [server, planned] : all) {
    if (planned.patch.is_empty() || server.workload == chosen) continue;
    if (chosen != nullptr) {
      return fail("both {} and {} have a patch: name one with --workload", chosen->title(),
                  server.workload->title());
    }
    chosen = server.workload;
  }
  if (chosen == nullptr) chosen = all.front().server.workload;
  return kube::to_yaml(patch_for(*chosen, all), *chosen);
}

}  // namespace oomless::cli
