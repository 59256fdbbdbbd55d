#include "cli/plan/file_output.h"

#include "base/text.h"
#include "cli/json.h"
#include "cli/plan/output.h"

namespace oomless::cli {
namespace {

using plan::PlannedLaunch;

PlanView view_of(const PlannedLaunch& one, bool explain) {
  return {.plan = one.planned.plan, .machine = one.planned.machine, .explain = explain};
}

std::string patch_text(const launch::Patch& patch, const report::Style& style) {
  if (patch.is_empty) return {};
  std::string text =
      fmt::format("\n{} (--patch prints it alone)\n", style.paint(report::Tone::strong, "Patch"));
  for (const std::string_view line : split(trim(patch.text), '\n'))
    text += fmt::format("  {}\n", line);
  return text + patch.how_to_apply;
}

Json patch_json(const launch::Patch& patch) {
  return patch.is_empty ? Json() : Json::parse(patch.json);
}

Json launch_json(const PlannedLaunch& one, bool explain) {
  const launch::Launch& launch = one.launch;
  Json json{{"kind", launch.origin->kind},
            {"name", launch.origin->name},
            {"namespace", or_null(launch.origin->name_space)},
            {"container", or_null(launch.container_name)},
            {"line", launch.line},
            {"command", launch.command.words_without_secrets()},
            {"release", or_null(launch.command.assumed.release)}};
  json.update(Json::parse(to_json(view_of(one, explain))));
  json.erase("schema");
  json["patch"] = patch_json(one.patch);
  return json;
}

}  // namespace

std::string file_text(const std::vector<PlannedLaunch>& all, bool explain,
                      const report::Style& style) {
  std::string text;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const launch::Launch& launch = all[i].launch;
    text += fmt::format("{}{} (line {})\n", i > 0 ? "\n\n" : "",
                        style.paint(report::Tone::strong, launch.title()), launch.line);
    text += to_text(view_of(all[i], explain), style);
    if (i + 1 == all.size() || all[i + 1].launch.origin != launch.origin)
      text += patch_text(all[i].patch, style);
  }
  return text;
}

std::string file_json(const std::vector<PlannedLaunch>& all, bool explain) {
  const PlannedLaunch& worst = worst_of(all);
  Json json = Json::parse(to_json(view_of(worst, explain)));
  json["findings"] = Json::array();
  json["patch"] = patch_json(worst.patch);
  json["workload"] = worst.launch.origin->title();
  for (const PlannedLaunch& one : all) json["workloads"].push_back(launch_json(one, explain));
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    for (const PlannedLaunch& one : all) {
      for (const Finding& finding : one.planned.plan.footprint.findings) {
        if (finding.severity != severity) continue;
        json["findings"].push_back({{"code", finding.code},
                                    {"severity", name_of(severity)},
                                    {"message", finding.message},
                                    {"workload", one.launch.origin->title()},
                                    {"container", or_null(one.launch.container_name)}});
      }
    }
  }
  return printed(json);
}

}  // namespace oomless::cli
