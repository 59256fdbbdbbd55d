#include "cli/measure/envelope_report.h"

#include <algorithm>
#include <cmath>

#include "base/quantity.h"
#include "base/text.h"
#include "engine/diagnostics.h"
#include "launch/kubernetes/quantity.h"
#include "report/charts.h"

namespace oomless::cli {
namespace {

/// Empty, or a space and what the engine is known to grow by.
std::string growth_note(const envelope::Setup& setup) {
  const Result<const engine::Engine*> found = engine::find_engine(setup.engine);
  const std::string_view note = found ? (*found)->diagnostics().host_growth_note : "";
  return note.empty() ? "" : fmt::format(" {}", note);
}

using envelope::Cell;
using envelope::Envelope;
using envelope::Status;
using report::Tone;

Tone tone_of(Status status) {
  constexpr std::array tones{Tone::good, Tone::warning, Tone::warning, Tone::bad, Tone::faint};
  return tones.at(static_cast<std::size_t>(status));
}

std::string shown(std::optional<Bytes> size) { return size ? format_size(*size) : "-"; }
std::string shown(std::optional<Tokens> tokens) {
  return tokens ? format_count(tokens->value) : "-";
}
std::string shown(std::optional<std::uint64_t> count) { return count ? format_count(*count) : "-"; }
std::string seconds(std::optional<double> time) {
  return time ? fmt::format("{:.{}f} s", *time, *time < 1 ? 3 : 2) : "-";
}

void add_limits(const Envelope& run, report::Document& page) {
  if (!run.complete)
    page.paragraph(
        "This run was cut short, so larger loads may work too. `measure --resume` goes on with it.",
        Tone::warning);
  if (!run.limits) {
    page.paragraph("No load was approved.", Tone::bad);
  } else {
    page.paragraph(
        fmt::format(
            "Approved: {} tokens in one request, {} in all requests together, and {} at once{}.",
            shown(run.limits->max_context), shown(run.limits->kv_tokens), run.limits->max_sequences,
            run.slo.empty() ? "" : ", within " + run.slo),
        Tone::good);
  }
  if (!run.beyond.empty()) page.heading("Beyond that");
  for (const std::string& sentence : run.beyond) page.item(sentence);
  if (!run.warnings.empty()) page.heading("Warnings");
  for (const std::string& sentence : run.warnings) page.item(sentence, Tone::warning);
}

void add_setup(const Envelope& run, report::Document& page) {
  const envelope::Setup& setup = run.setup;
  std::vector<report::Document::Row> rows{{{"What"}, {"Value"}}};
  const auto add = [&](std::string name, std::string value) {
    rows.push_back({{std::move(name)}, {value.empty() ? "not known" : std::move(value)}});
  };
  std::vector<std::string> flags;
  for (const auto& [name, value] : setup.flags.value_or(decltype(setup.flags)::value_type()))
    flags.push_back(fmt::format("{}{}{}", name, name.starts_with('-') ? ' ' : '=', value));
  add("Model", setup.model);
  add("Revision", setup.revision);
  add("Quantization", setup.quantization);
  add("Engine", setup.engine + " " + setup.release);
  add("Flags", setup.flags && flags.empty() ? "none" : join(flags, " "));
  add("GPUs", setup.gpus && setup.gpus->empty()
                  ? "none"
                  : join(setup.gpus.value_or(std::vector<std::string>()), ", "));
  add("CPU", setup.cpu);
  add("Host RAM", setup.host_limit_bytes ? shown(setup.host_limit_bytes) : "");
  add("Cold start", run.cold_start_s ? seconds(run.cold_start_s) : "");
  add("Date", run.date);
  page.heading("Measured on");
  page.table("ll", std::move(rows));
}

void add_heat_map(const Envelope& run, report::Document& page) {
  std::vector<const Cell*> cells;
  double slowest = 1e-3;
  for (const Cell& cell : run.cells) {
    if (cell.status != Status::skipped && cell.context() > Tokens{}) cells.push_back(&cell);
    slowest = std::max(slowest, cell.ttft_p95_s.value_or(0));
  }
  std::ranges::stable_sort(cells, std::greater<>(), &Cell::concurrency);
  std::vector<report::Tile> tiles;
  for (const Cell* cell : cells) {
    const bool has_time = cell->status <= Status::degraded && cell->ttft_p95_s;
    tiles.push_back(
        {static_cast<double>(cell->context().value), fmt::format("{} at once", cell->concurrency),
         tone_of(cell->status),
         has_time ? std::sqrt(std::max(*cell->ttft_p95_s, 0.0) / slowest) : 1,
         has_time ? fmt::format("{:.2f}", *cell->ttft_p95_s) : "x",
         fmt::format("{}: {}. {}", label_of(*cell), name_of(cell->status), cell->reason)});
  }
  if (!tiles.empty()) page.heading("Context against concurrency");
  page.chart(report::heat_map(
      "Seconds to the first token, p95. Green is approved, amber degraded or refused, red failed.",
      "tokens in one request", std::move(tiles)));
}

void add_cells(const Envelope& run, report::Document& page) {
  std::vector<report::Document::Row> rows{{{"Load"},
                                           {"Status"},
                                           {"Done"},
                                           {"Refused"},
                                           {"Failed"},
                                           {"First token p95"},
                                           {"Latency p95"},
                                           {"Tokens/s p50"},
                                           {"Queue mean"},
                                           {"Preempted"},
                                           {"Host peak"},
                                           {"GPU peak"}}};
  for (const auto* cells : {&run.cells, &run.scenarios}) {
    for (const Cell& cell : *cells) {
      std::string label = cell.is_scenario() ? cell.kind : label_of(cell);
      rows.push_back({{std::move(label)},
                      {std::string(name_of(cell.status)), tone_of(cell.status)},
                      {shown(cell.completed)},
                      {shown(cell.rejected)},
                      {shown(cell.failed)},
                      {seconds(cell.ttft_p95_s)},
                      {seconds(cell.latency_p95_s)},
                      {cell.token_rate_p50 ? fmt::format("{:.1f}", *cell.token_rate_p50) : "-"},
                      {seconds(cell.queue_wait_mean_s)},
                      {shown(cell.preemptions)},
                      {shown(cell.peak_host_bytes)},
                      {shown(cell.peak_gpu_bytes)}});
    }
  }
  page.heading("Loads");
  page.paragraph(
      "Each is requests at once x (prompt + output tokens). Times are of those that were done, and "
      "a dash is a figure that could not be read.",
      Tone::faint);
  page.table("rlrrrrrrrrrr", std::move(rows));
}

void add_memory(const Envelope& run, report::Document& page) {
  const envelope::Memory& memory = run.memory;
  page.heading("Memory");
  if (!memory.peak_host_bytes)
    return page.paragraph("It was not read. Let measure run the engine, or give its --pid.",
                          Tone::faint);
  page.paragraph(fmt::format("Host RAM was {} at rest, and peaked at {}.{}",
                             shown(memory.idle_host_bytes), shown(memory.peak_host_bytes),
                             memory.peak_gpu_bytes ? fmt::format(" The fullest GPU peaked at {}.",
                                                                 shown(memory.peak_gpu_bytes))
                                                   : ""));
  report::Curve host{"host"};
  report::Curve gpu{"GPU"};
  for (const envelope::Sample& sample : memory.timeline) {
    if (sample.host_bytes) host.points.emplace_back(sample.t, *sample.host_bytes);
    if (sample.gpu_bytes) gpu.points.emplace_back(sample.t, *sample.gpu_bytes);
  }
  page.chart(report::memory_chart("Host RAM, resident", {host}, run.setup.host_limit_bytes));
  if (!gpu.points.empty())
    page.chart(report::memory_chart("The fullest GPU", {gpu}, run.setup.gpu_limit_bytes));
  if (run.soak) {
    const envelope::Soak& soak = *run.soak;
    const std::string course =
        fmt::format("In a soak of {} requests it went from {} to {}", format_count(soak.requests),
                    shown(soak.first_bytes), shown(soak.last_bytes));
    if (soak.verdict == "growth") {
      page.paragraph(fmt::format("{}, and was still growing by {} a request.{}", course,
                                 format_size(scaled(
                                     Bytes{1}, std::max(soak.bytes_per_request.value_or(0), 0.0))),
                                 growth_note(run.setup)),
                     Tone::warning);
    } else {
      page.paragraph(course +
                     (soak.verdict == "plateau"
                          ? ", and came to a plateau."
                          : ", which is too few to tell a plateau from growth: see --soak."));
    }
  }
  if (!memory.request_bytes) return;
  page.paragraph(fmt::format("For a container, from {}:", memory.request_basis));
  page.code(fmt::format("resources:\n  requests: {{memory: {0}}}\n  limits: {{memory: {0}}}",
                        kube::format_quantity(*memory.request_bytes)));
}

void add_prediction(const Envelope& run, report::Document& page) {
  if (!run.predicted || !run.limits) return;
  const envelope::Prediction& plan = *run.predicted;
  std::vector<report::Document::Row> rows{
      {{""}, {"predicted"}, {"measured"}},
      {{"Tokens in one request"},
       {shown(plan.capacity.max_context)},
       {shown(run.limits->max_context)}},
      {{"Tokens in all"}, {shown(plan.capacity.kv_tokens)}, {shown(run.limits->kv_tokens)}},
      {{"Requests at once"},
       {shown(plan.capacity.max_sequences)},
       {shown(run.limits->max_sequences)}},
      {{"Host RAM at its peak"},
       {fmt::format("{}, at worst {}", shown(plan.host_bytes), shown(plan.host_high_bytes))},
       {shown(run.memory.peak_host_bytes)}}};
  if (plan.gpu_bytes)
    rows.push_back(
        {{"The fullest GPU"},
         {fmt::format("{}, at worst {}", shown(plan.gpu_bytes), shown(plan.gpu_high_bytes))},
         {shown(run.memory.peak_gpu_bytes)}});
  page.heading("Beside the plan");
  page.table("lrr", std::move(rows));
  page.paragraph(
      "The plan has any prompt cache full. The measured size also has the pages of libraries and "
      "drivers.",
      Tone::faint);
}

void add_recovery(const Envelope& run, report::Document& page) {
  if (!run.recovery.empty() || run.overlap) page.heading("Recovery");
  for (const envelope::Recovery& one : run.recovery) {
    std::string text = fmt::format(
        "After {}, a short request {}.", one.after,
        one.works_after_s ? "worked within " + seconds(one.works_after_s) : "never worked again");
    if (one.abandoned_work_runs)
      text += *one.abandoned_work_runs ? " The abandoned requests were still running."
                                       : " The abandoned requests were stopped.";
    if (one.memory_returned)
      text += *one.memory_returned
                  ? " Memory returned."
                  : fmt::format(" Memory stayed at {}, up from {}.", shown(one.memory_after_bytes),
                                shown(one.memory_before_bytes));
    page.item(text, one.works_after_s && one.abandoned_work_runs != true ? Tone::plain : Tone::bad);
  }
  const auto load = std::ranges::find(run.scenarios, "overlap", &Cell::kind);
  if (!run.overlap) return;
  std::string text = run.overlap->second_ready_s
                         ? "A second replica was ready beside the loaded one after " +
                               seconds(run.overlap->second_ready_s) + "."
                         : "A second replica did not start: " + run.overlap->reason + ".";
  if (load != run.scenarios.end())
    text += fmt::format(
        " Together they took {} of host RAM, and {} of the first one's requests failed.",
        shown(load->peak_host_bytes), load->failed);
  page.item(text, run.overlap->second_ready_s ? Tone::plain : Tone::bad);
}

}  // namespace

report::Document envelope_report(const Envelope& envelope, bool in_full) {
  report::Document page("Operating envelope" +
                        (envelope.setup.model.empty() ? "" : " of " + envelope.setup.model));
  add_limits(envelope, page);
  if (in_full) add_heat_map(envelope, page);
  add_memory(envelope, page);
  add_prediction(envelope, page);
  add_recovery(envelope, page);
  if (envelope.quality) {
    const std::vector<bool>& passed = envelope.quality->passed;
    page.heading("Answers");
    page.paragraph(fmt::format("{} of {} prompts passed their checks.",
                               std::ranges::count(passed, true), passed.size()));
  }
  if (in_full) add_cells(envelope, page);
  if (in_full) add_setup(envelope, page);
  return page;
}

std::string cell_line(const Cell& cell, const report::Style& style) {
  const std::string figures =
      cell.status != Status::approved
          ? cell.reason
          : fmt::format("first token {}, latency {} (p95 of {}){}", seconds(cell.ttft_p95_s),
                        seconds(cell.latency_p95_s), cell.samples,
                        cell.peak_host_bytes ? ", " + shown(cell.peak_host_bytes) : "");
  return fmt::format("{:>22}  {}  {}\n", label_of(cell),
                     style.paint(tone_of(cell.status), fmt::format("{:8}", name_of(cell.status))),
                     figures);
}

}  // namespace oomless::cli
