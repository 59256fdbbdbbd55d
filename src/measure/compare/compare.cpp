#include "measure/compare/compare.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <span>

#include "base/quantity.h"

namespace oomless::compare {
namespace {

using envelope::Cell;
using envelope::Envelope;
using envelope::Status;
using Verdict = Change::Verdict;
using Unit = Change::Unit;

/// The search stops within a twentieth of a boundary, in each run.
constexpr double search_precision = 0.10;

/// Less than these is the noise of a scheduler and of an allocator.
constexpr double least_seconds = 0.02;
constexpr Bytes least_bytes = mebibytes(32);

/// One load among many will stray by chance, so alone it has to go this many times further.
constexpr double lone_factor = 2.5;

/// The mean of some logarithms, and how well it is known.
struct Estimate {
  double mean = 0;
  double variance = 0;  ///< Of the mean.
  double freedom = 0;

  [[nodiscard]] Interval ratio() const {
    // Student's t at 97.5%.
    constexpr std::array<double, 10> quantiles{12.71, 4.30, 3.18, 2.78, 2.57,
                                               2.45,  2.36, 2.31, 2.26, 2.23};
    const double t = freedom < 11
                         ? quantiles.at(static_cast<std::size_t>(std::max(freedom, 1.0)) - 1)
                         : 1.96 + 2.6 / freedom;
    return {std::exp(mean - t * std::sqrt(variance)), std::exp(mean + t * std::sqrt(variance))};
  }
};

Estimate estimate(std::span<const double> logs) {
  const auto count = static_cast<double>(logs.size());
  Estimate found{std::accumulate(logs.begin(), logs.end(), 0.0) / count, 0, count - 1};
  for (const double one : logs)
    found.variance += std::pow(one - found.mean, 2) / (count * std::max(count - 1, 1.0));
  return found;
}

Estimate of_times(std::vector<double> times) {
  for (double& time : times) time = std::log(std::max(time, 1e-6));
  return estimate(times);
}

/// Welch's confidence interval.
Estimate difference(const Estimate& before, const Estimate& after) {
  const double variance = before.variance + after.variance;
  const double spread =
      std::pow(before.variance, 2) / before.freedom + std::pow(after.variance, 2) / after.freedom;
  return {after.mean - before.mean, variance, spread > 0 ? variance * variance / spread : 1};
}

class Comparer {
 public:
  Comparer(const Envelope& before, const Envelope& after, double tolerance, std::size_t varied)
      : before_(before), after_(after), tolerance_(tolerance), varied_(varied) {
    std::map<std::tuple<Tokens, Tokens, std::uint64_t>, const Cell*> later;
    for (const Cell& cell : after.cells)
      later[{cell.prompt_tokens, cell.output_tokens, cell.concurrency}] = &cell;
    for (const Cell& cell : before.cells) {
      const auto found = later.find({cell.prompt_tokens, cell.output_tokens, cell.concurrency});
      if (found != later.end() && cell.status != Status::skipped &&
          found->second->status != Status::skipped)
        pairs_.emplace_back(&cell, found->second);
    }
    const auto trace = std::ranges::find(after.scenarios, "trace", &Cell::kind);
    for (const Cell& cell : before.scenarios) {
      if (cell.kind == "trace" && trace != after.scenarios.end())
        pairs_.emplace_back(&cell, &*trace);
    }
  }

  Comparison run() && {
    result_.setup = envelope::differences(before_.setup, after_.setup);
    warn();
    capacity();
    memory();
    times("ttft_s", "The time to the first token", &Cell::wave_ttft_s);
    times("latency_s", "The latency", &Cell::wave_latency_s);
    quality();
    return std::move(result_);
  }

 private:
  void warn() {
    std::vector<std::string>& warnings = result_.warnings;
    if (result_.setup.size() > varied_)
      warnings.push_back(fmt::format(
          "{} things changed in the set-up, so no result can be put down to one of them.",
          result_.setup.size()));
    if (before_.load != after_.load || before_.slo != after_.slo)
      warnings.emplace_back("The runs were given different loads or objectives.");
    if (!before_.complete || !after_.complete) warnings.emplace_back("A run was cut short.");
    if (pairs_.empty())
      warnings.emplace_back("The runs have no load in common, so their times are not compared.");
    const auto is_disturbed = [](const auto& pair) {
      return pair.first->other_traffic || pair.second->other_traffic ||
             pair.first->generator_bound || pair.second->generator_bound;
    };
    if (std::ranges::any_of(pairs_, is_disturbed))
      warnings.emplace_back("Other traffic, or the generator itself, disturbed some of the times.");
  }

  void add(Change change, std::string sentence) {
    if (change.verdict == Verdict::regression) result_.regressions.push_back(std::move(sentence));
    result_.changes.push_back(std::move(change));
  }

  /// A lower limit counts unless the second run was asked for less. One that ran out of time
  /// counts.
  void capacity() {
    const envelope::Limits old = before_.limits.value_or(envelope::Limits{});
    const envelope::Limits now = after_.limits.value_or(envelope::Limits{});
    const bool fails_inside = std::ranges::any_of(after_.cells, [&](const Cell& cell) {
      return cell.went_wrong() && cell.context() <= old.max_context &&
             cell.concurrency <= old.max_sequences &&
             cell.context() * cell.concurrency <= old.kv_tokens;
    });
    const bool is_comparable = fails_inside || before_.load == after_.load;
    for (const auto& [name, one, other] :
         {std::tuple("max_context", old.max_context.value, now.max_context.value),
          {"kv_tokens", old.kv_tokens.value, now.kv_tokens.value},
          {"max_sequences", old.max_sequences, now.max_sequences}}) {
      Change change{name, "", Unit::count, double(one), double(other)};
      // Where requests did not happen to overlap, less is proved, and nothing is lost.
      const bool may_count = fails_inside || (is_comparable && change.name != "kv_tokens");
      if (may_count && change.after < change.before * (1 - search_precision))
        change.verdict = Verdict::regression;
      if (change.before < change.after * (1 - search_precision)) change.verdict = Verdict::better;
      add(change, fmt::format("The approved {} fell from {} to {}.", name, format_count(one),
                              format_count(other)));
    }
    for (const auto& [one, other] : pairs_) {
      if (one->status == Status::approved && other->went_wrong())
        result_.regressions.push_back(
            fmt::format("At {}, which was approved, {}.", label_of(*one), other->reason));
    }
  }

  void memory() {
    const auto weigh = [&](const char* name, std::string_view words, std::optional<Bytes> one,
                           std::optional<Bytes> other, bool counts) {
      if (!one || !other) return;
      Change change{name, "", Unit::bytes, double(one->value), double(other->value)};
      if (counts && *other > scaled(*one, 1 + tolerance_) && *other > *one + least_bytes)
        change.verdict = Verdict::regression;
      if (counts && *one > scaled(*other, 1.02) && *one > *other + mebibytes(4))
        change.verdict = Verdict::better;
      add(change,
          fmt::format("{} rose from {} to {}.", words, format_size(*one), format_size(*other)));
    };
    // A run that only summed RSS is compared with the other's sum of RSS.
    const bool by_rss = before_.memory.sums_rss() || after_.memory.sums_rss();
    const auto idle = [&](const envelope::Memory& run) {
      return by_rss && !run.sums_rss() ? run.idle_rss_bytes : run.idle_host_bytes;
    };
    const auto peak = [&](const envelope::Memory& run) {
      return by_rss && !run.sums_rss() ? run.peak_rss_bytes : run.peak_host_bytes;
    };
    weigh("idle_host_bytes", "Host memory at rest", idle(before_.memory), idle(after_.memory),
          true);
    // Where memory grows with each request, a faster run has a higher peak.
    const auto requests = [](const Envelope& run) {
      std::uint64_t count = 0;
      for (const auto* cells : {&run.cells, &run.scenarios}) {
        for (const Cell& cell : *cells) count += cell.completed * cell.context().value;
      }
      return static_cast<double>(count);
    };
    const bool is_like_work = requests(after_) <= requests(before_) * (1 + tolerance_ / 2);
    weigh("peak_host_bytes", "The peak of host memory", peak(before_.memory), peak(after_.memory),
          is_like_work || (after_.soak && after_.soak->verdict == "plateau"));
    weigh("peak_gpu_bytes", "The peak of GPU memory", before_.memory.peak_gpu_bytes,
          after_.memory.peak_gpu_bytes, true);
    if (before_.soak && after_.soak && before_.soak->verdict == "plateau" &&
        after_.soak->verdict == "growth")
      result_.regressions.emplace_back("Memory came to a plateau, and now keeps growing.");
  }

  void judge_time(Change change, double tolerance, std::string_view words) {
    if (std::abs(change.after - change.before) > least_seconds) {
      // One wave gives no interval, and is taken to be right within a factor of two.
      const double seen = change.after / change.before;
      const Interval ratio = change.ratio.value_or(Interval{seen / 2, seen * 2});
      if (ratio.low > 1 + tolerance) change.verdict = Verdict::regression;
      if (ratio.high < 1 / (1 + tolerance)) change.verdict = Verdict::better;
    }
    add(change,
        fmt::format("{} rose from {:.3f} s to {:.3f} s, {}.", words, change.before, change.after,
                    change.load.empty() ? "over all loads" : "at " + change.load));
  }

  void times(const char* name, std::string_view words, std::vector<double> Cell::*waves) {
    std::vector<double> befores;
    std::vector<double> ratios;
    const auto has_times = [&](const auto& pair) {
      return !(pair.first->*waves).empty() && !(pair.second->*waves).empty() &&
             pair.first->failed + pair.second->failed == 0;
    };
    const bool are_many = std::ranges::count_if(pairs_, has_times) >= 3;
    for (const auto& pair : pairs_) {
      if (!has_times(pair)) continue;
      const Estimate one = of_times(pair.first->*waves);
      const Estimate other = of_times(pair.second->*waves);
      Change change{name, label_of(*pair.first), Unit::seconds, std::exp(one.mean),
                    std::exp(other.mean)};
      if (one.freedom > 0 && other.freedom > 0) change.ratio = difference(one, other).ratio();
      judge_time(change, are_many ? lone_factor * tolerance_ : tolerance_, words);
      befores.push_back(one.mean);
      ratios.push_back(other.mean - one.mean);
    }
    if (!are_many) return;
    const double typical = std::exp(estimate(befores).mean);
    const Estimate all = estimate(ratios);
    judge_time({name, "", Unit::seconds, typical, typical * std::exp(all.mean), all.ratio()},
               tolerance_, words);
  }

  /// Answers are greedy, so for these prompts any difference is real.
  void quality() {
    if (!before_.quality || !after_.quality) return;
    const envelope::Quality& one = *before_.quality;
    const envelope::Quality& other = *after_.quality;
    if (one.file_digest != other.file_digest ||
        one.answer_digests.size() != other.answer_digests.size()) {
      result_.warnings.emplace_back(
          "The runs had different prompts for quality, so their answers are not compared.");
      return;
    }
    const auto old = std::ranges::count(one.passed, true);
    const auto now = std::ranges::count(other.passed, true);
    Change passed{"checks_passed", "", Unit::count, double(old), double(now)};
    if (now != old) passed.verdict = now < old ? Verdict::regression : Verdict::better;
    add(passed, fmt::format("Of {} prompts, {} passed their checks, and now {} do.",
                            one.passed.size(), old, now));
    const std::size_t same = std::inner_product(
        one.answer_digests.begin(), one.answer_digests.end(), other.answer_digests.begin(),
        std::size_t{0}, std::plus<>(), std::equal_to<>());
    add({"answers_unchanged", "", Unit::count, double(one.answer_digests.size()), double(same)},
        "");
  }

  const Envelope& before_;
  const Envelope& after_;
  double tolerance_;
  std::size_t varied_;
  std::vector<std::pair<const Cell*, const Cell*>> pairs_;
  Comparison result_;
};

}  // namespace

std::string_view name_of(Change::Verdict verdict) {
  constexpr std::array<std::string_view, 3> names{"same", "better", "regression"};
  return names.at(static_cast<std::size_t>(verdict));
}

Comparison compare(const Envelope& before, const Envelope& after, double tolerance,
                   std::size_t varied) {
  return Comparer(before, after, tolerance, varied).run();
}

}  // namespace oomless::compare
