#include "cli/measure/comparison_report.h"

#include <algorithm>
#include <map>

#include "base/quantity.h"
#include "cli/json.h"

namespace oomless::cli {
namespace {

using compare::Change;
using report::Tone;

std::string figure(const Change& change, double value) {
  if (change.unit == Change::Unit::seconds) return fmt::format("{:.3f} s", value);
  const Bytes whole = scaled(Bytes{1}, value);
  return change.unit == Change::Unit::bytes ? format_size(whole) : format_count(whole.value);
}

std::string title_of(const Change& change) {
  static const std::map<std::string_view, std::string_view> titles{
      {"max_context", "Tokens in one request"},
      {"kv_tokens", "Tokens in all"},
      {"max_sequences", "Requests at once"},
      {"idle_host_bytes", "Host RAM at rest"},
      {"peak_host_bytes", "Host RAM at its peak"},
      {"peak_gpu_bytes", "GPU memory at its peak"},
      {"ttft_s", "First token"},
      {"latency_s", "Latency"},
      {"checks_passed", "Prompts that pass"},
      {"answers_unchanged", "Answers unchanged"}};
  const std::string_view scope =
      change.load.empty() ? "over all loads" : std::string_view(change.load);
  return fmt::format("{}{}", titles.at(change.name),
                     change.unit == Change::Unit::seconds ? ", " + std::string(scope) : "");
}

}  // namespace

report::Document comparison_report(const compare::Comparison& comparison, const std::string& before,
                                   const std::string& after) {
  report::Document page(before + " against " + after);
  page.paragraph(comparison.regressions.empty() ? "No regression." : "A regression:",
                 comparison.regressions.empty() ? Tone::good : Tone::bad);
  for (const std::string& sentence : comparison.regressions) page.item(sentence, Tone::bad);
  page.heading("Set-up");
  for (const envelope::Difference& difference : comparison.setup) page.item(difference.words());
  if (comparison.setup.empty()) page.item("Nothing that both record has changed.");
  for (const std::string& sentence : comparison.warnings) page.item(sentence, Tone::warning);

  // Single loads are listed where they stand out, or are all that there is.
  const bool has_summary = std::ranges::any_of(
      comparison.changes, [](const Change& one) { return one.ratio && one.load.empty(); });
  std::vector<report::Document::Row> rows{
      {{""}, {before}, {after}, {"change"}, {"95% interval"}, {""}}};
  const auto percent = [](double ratio) { return fmt::format("{:+.0f}%", 100 * (ratio - 1)); };
  for (const Change& change : comparison.changes) {
    const bool is_same = change.verdict == Change::Verdict::same;
    if (has_summary && is_same && !change.load.empty()) continue;
    rows.push_back(
        {{title_of(change)},
         {figure(change, change.before)},
         {figure(change, change.after)},
         {change.before > 0 ? percent(change.after / change.before) : ""},
         {change.ratio ? percent(change.ratio->low) + " to " + percent(change.ratio->high) : ""},
         {is_same ? "" : std::string(name_of(change.verdict)),
          change.verdict == Change::Verdict::better ? Tone::good : Tone::bad}});
  }
  page.heading("Results");
  page.table("lrrrrl", std::move(rows));
  return page;
}

std::string comparison_json(const compare::Comparison& comparison) {
  Json json{{"schema", "oomless.compare/1"},
            {"regression", !comparison.regressions.empty()},
            {"regressions", comparison.regressions},
            {"warnings", comparison.warnings},
            {"setup", Json::array()},
            {"changes", Json::array()}};
  for (const envelope::Difference& one : comparison.setup)
    json["setup"].push_back({{"what", one.what}, {"before", one.before}, {"after", one.after}});
  for (const Change& one : comparison.changes) {
    const auto number = [&](double value) {
      return one.unit == Change::Unit::seconds ? Json(value) : Json(scaled(Bytes{1}, value).value);
    };
    json["changes"].push_back({{"name", one.name},
                               {"load", or_null(one.load)},
                               {"before", number(one.before)},
                               {"after", number(one.after)},
                               {"ratio_low", one.ratio ? Json(one.ratio->low) : Json()},
                               {"ratio_high", one.ratio ? Json(one.ratio->high) : Json()},
                               {"verdict", name_of(one.verdict)}});
  }
  return printed(json);
}

}  // namespace oomless::cli
