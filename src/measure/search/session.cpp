#include "measure/search/session.h"

#include <algorithm>
#include <thread>

#include "base/quantity.h"
#include "base/text.h"

namespace oomless::measure {
namespace {

using namespace std::chrono_literals;
using envelope::Cell;
using envelope::Status;

constexpr unsigned most_restarts = 3;
constexpr std::string_view no_time = "there was no time left";

/// The share of the run's time for the cells. The scenarios get the rest.
constexpr double cells_share = 0.75;
constexpr Duration usual_soak = 20s;

// A cell has three waves, which give an interval, unless the search would then take too long.
constexpr std::size_t usual_waves = 3;
constexpr double seconds_for_repeats = 3;

}  // namespace

Session::Session(const Options& options, envelope::Envelope& envelope, Observer observer,
                 std::function<Result<>()> save)
    : options_(options),
      envelope_(envelope),
      observer_(std::move(observer)),
      save_(std::move(save)),
      target_(options.url, options.key),
      generator_(target_, {options.seed, options.shared_prefix}, options.timeout,
                 [this] { return tick(); }),
      sampler_(envelope.memory) {
  target_.model = options.model;
  if (!envelope.memory.timeline.empty()) earlier_seconds_ = envelope.memory.timeline.back().t;
}

bool Session::may_continue() const {
  return !is_interrupted() && !is_lost_ && saved_ && Clock::now() < deadline_;
}

std::string Session::why_skipped() const {
  if (!saved_) return "the envelope could not be written";
  if (is_lost_) return "the engine could not be kept running";
  return std::string(is_interrupted() ? "the run was interrupted" : no_time);
}

bool Session::tick() {
  sample();
  Duration left = end_ == Instant::max() ? Duration{} : end_ - Clock::now();
  if (share_ > 0.1)
    left = std::min(
        left, std::chrono::duration_cast<Duration>((Clock::now() - began_) * (1 / share_ - 1)));
  observer_.progress(doing_, share_, left);
  return !is_interrupted() && Clock::now() < end_;
}

bool Session::rest() {
  std::this_thread::sleep_for(50ms);
  return tick();
}

void Session::warn(const std::string& sentence) {
  if (std::ranges::count(envelope_.warnings, sentence) == 0) envelope_.warnings.push_back(sentence);
}

Result<double> Session::start_engine() {
  const Instant start = Clock::now();
  doing_ = "the engine is loading";
  TRY(engine_->start());
  sampler_.follow({engine_->pid()});
  while (!engine_->is_ready()) {
    if (const std::optional<std::string> death = engine_->death())
      return fail("{} before it was ready; its output is in {}", *death,
                  printable(options_.engine_log));
    if (!rest()) return fail("stopped while the engine was loading");
    if (Clock::now() - start > options_.start_timeout)
      return fail("the engine was not ready within {}", format_duration(options_.start_timeout));
  }
  return to_seconds(Clock::now() - start);
}

Result<> Session::open(envelope::Setup& setup) {
  if (options_.pid) sampler_.follow({*options_.pid});
  if (options_.command) {
    engine_.emplace(*options_.command, options_.url, options_.key, options_.engine_log,
                    options_.post_mortem);
    const double seconds = TRY(start_engine());
    envelope_.cold_start_s = envelope_.cold_start_s.value_or(seconds);
  }
  began_ = Clock::now();
  deadline_ = end_ = began_ + options_.max_duration;
  doing_ = "a first request";
  const std::string name = options_.command ? "the engine" : options_.url.to_string();
  TRY(at(name, target_.identify(setup)));
  TRY(at(name, generator_.calibrate()));
  if (!envelope_.memory.idle_host_bytes) {
    const MemorySampler::Usage idle = sample();
    envelope_.memory.idle_host_bytes = idle.host;
    envelope_.memory.idle_rss_bytes = idle.rss;
  }
  if (!target_.calibration.is_checked) {
    warn(
        "The server does not count prompts, so a word is taken for a token, and a prompt that it "
        "cuts would go unseen.");
  } else if (!target_.calibration.is_exact()) {
    warn("No kind of text came to one token a unit, so the lengths of prompts are not exact.");
  }
  return {};
}

Cell Session::run_load(Cell cell, const Load& load) {
  if (!may_continue()) {
    cell.reason = why_skipped();
    return cell;
  }
  doing_ = label_of(cell);
  cell.start_s = now();
  const std::optional<Bytes> memory_before = sample().held;
  const engine::Activity before = target_.ask_activity();
  (void)sampler_.take_peak();
  (void)generator_.take_most_reported();
  std::vector<Wave> waves;
  bool was_cut = false;
  std::uint64_t most_in_flight = 0;
  for (std::vector<Request> requests; may_continue() && !(requests = load(waves)).empty();) {
    const Wave& wave = waves.emplace_back(generator_.send_wave(requests));
    most_in_flight = std::max(most_in_flight, wave.in_flight);
    const auto count = [&](RequestResult::Kind kind) {
      return std::ranges::count(wave.results, kind, &RequestResult::kind);
    };
    if (count(RequestResult::Kind::failed) > 0 ||
        (!cell.is_scenario() && count(RequestResult::Kind::rejected) > 0))
      break;
    was_cut = count(RequestResult::Kind::abandoned) > 0;
    if (was_cut) break;
  }
  summarize(waves, options_.slo, cell);
  if (cell.is_scenario()) cell.concurrency = most_in_flight;
  // The requests that were cut off are the slowest, so the others cannot approve the cell.
  if (was_cut && !cell.went_wrong()) cell.status = Status::skipped;
  if (cell.status == Status::skipped) cell.reason = why_skipped();
  if (was_cut && !is_interrupted())
    warn(fmt::format("At {}, requests were still unanswered when the time ran out.",
                     label_of(cell)));
  sample();
  const MemorySampler::Usage peak = sampler_.take_peak();
  cell.peak_host_bytes = peak.host;
  cell.peak_gpu_bytes = peak.gpu;
  if (is_interrupted() || Clock::now() >= end_) return cell;

  const engine::Activity after = target_.ask_activity();
  const auto rise = [&](std::optional<double> engine::Activity::*figure) {
    return before.*figure && after.*figure >= before.*figure
               ? std::optional(*(after.*figure) - *(before.*figure))
               : std::nullopt;
  };
  if (const auto count = rise(&engine::Activity::preemptions))
    cell.preemptions = static_cast<std::uint64_t>(*count);
  const std::optional<double> admitted = rise(&engine::Activity::admitted);
  if (const auto seconds = rise(&engine::Activity::queue_seconds); seconds && admitted > 0.0)
    cell.queue_wait_mean_s = *seconds / *admitted;
  // An engine's figures lag a little behind our own last wave.
  const auto own = static_cast<double>(std::max(most_in_flight, last_in_flight_));
  cell.other_traffic =
      !options_.command &&
      (std::max(generator_.take_most_reported(), before.running.value_or(0)) > own ||
       admitted >
           static_cast<double>(cell.completed + cell.failed + cell.rejected + last_in_flight_));
  last_in_flight_ = most_in_flight;

  if (cell.status == Status::failed)
    rest();  // An engine that is dying closes its connections first.
  if (const std::optional<std::string> death = engine_ ? engine_->death() : std::nullopt) {
    cell.status = Status::failed;
    cell.reason = *death;
    is_lost_ = ++restarts_ > most_restarts || !start_engine();
  }
  if (cell.failed > 0 || cell.status == Status::failed ||
      (cell.rejected > 0 && cell.concurrency > 1))
    recover("overload", memory_before);
  return cell;
}

void Session::keep(const Cell& cell) {
  if (cell.status == Status::skipped &&
      (is_interrupted() || (cell.is_scenario() && cell.completed == 0)))
    return;
  (cell.is_scenario() ? envelope_.scenarios : envelope_.cells).push_back(cell);
  if (cell.other_traffic)
    warn("The server had other traffic too, which is in its times and its memory.");
  if (cell.generator_bound)
    warn("The generator could not keep up in some loads, so their times are too high.");
  if (!cell.is_scenario() && cell.completed > 0 &&
      cell.output_tokens_mean < scaled(cell.output_tokens, 0.9))
    warn(
        "The server ends answers before their limit, so only the tokens that it really wrote "
        "count.");
  observer_.finished(cell);
  if (saved_) saved_ = save_();  // One that works later must not hide why cells were skipped.
}

Cell Session::try_cell(Tokens prompt, Tokens output, std::uint64_t concurrency) {
  Cell cell{.prompt_tokens = prompt, .output_tokens = output, .concurrency = concurrency};
  if (target_.calibration.is_exact() && target_.calibration.length_of(prompt) > prompt)
    warn(fmt::format("With the chat template, no prompt is shorter than {} tokens.",
                     target_.calibration.length_of(prompt).value));
  const auto same = std::ranges::find_if(envelope_.cells, [&](const Cell& other) {
    return other.prompt_tokens == prompt && other.output_tokens == output &&
           other.concurrency == concurrency;
  });
  if (same != envelope_.cells.end()) return *same;

  // A cell takes at least as long as any smaller one did.
  double expected = 0;
  for (const Cell& other : envelope_.cells) {
    if (other.prompt_tokens <= prompt && other.output_tokens <= output &&
        other.concurrency <= concurrency)
      expected = std::max(expected, other.latency_p95_s.value_or(0));
  }
  const std::size_t wanted =
      options_.requests ? (*options_.requests + concurrency - 1) / concurrency : usual_waves;
  double spent = 0;
  cell = run_load(cell, [&](const std::vector<Wave>& waves) {
    if (!waves.empty()) spent += (expected = waves.back().seconds);
    const bool is_slow =
        !options_.grid.is_given() && !options_.requests && spent > seconds_for_repeats;
    const bool is_done = waves.size() >= wanted || is_slow ||
                         expected * (waves.empty() ? 1 : 2) > to_seconds(time_left());
    return std::vector<Request>(is_done ? 0 : concurrency, {prompt, output});
  });
  keep(cell);
  return cell;
}

Result<> Session::run() {
  for (std::vector<Cell>* loads : {&envelope_.cells, &envelope_.scenarios})
    std::erase_if(*loads, [](const Cell& cell) { return cell.status == Status::skipped; });
  const Grid& grid = options_.grid;
  const bool searches = !grid.is_given() && options_.schedule.empty();
  const Duration soak_time = options_.soak.value_or(
      searches && envelope_.memory.idle_host_bytes ? std::min(usual_soak, options_.max_duration / 8)
                                                   : Duration{});
  ask_questions();
  replay();

  const Instant start = Clock::now();
  deadline_ = std::max(end_ - soak_time, start + time_left() / 4);
  if (searches) deadline_ = start + std::chrono::duration_cast<Duration>(time_left() * cells_share);
  const std::size_t planned = grid.prompts.size() * std::max<std::size_t>(grid.outputs.size(), 1) *
                              std::max<std::size_t>(grid.concurrencies.size(), 1);
  const Trial trial = [&](Tokens prompt, Tokens output, std::uint64_t concurrency) {
    if (planned > 0)
      share_ =
          cells_share * static_cast<double>(envelope_.cells.size()) / static_cast<double>(planned);
    return try_cell(prompt, output, concurrency);
  };
  if (grid.is_given()) walk(grid, trial, [&](const Cell& cell) { keep(cell); });
  if (searches)
    search(grid, envelope_.setup, trial, [&](double share) { share_ = cells_share * share; });
  const bool was_short =
      std::ranges::any_of(envelope_.cells, [](const Cell& cell) { return cell.reason == no_time; });

  deadline_ = end_;
  if (const std::optional<envelope::Limits> limits = approved_limits(envelope_)) {
    if (searches) mix(*limits);
    if (searches) overload(*limits);
    if (options_.schedule.empty()) cancel(*limits);
    share_ = std::max(share_, 0.85);
    if (soak_time > Duration{}) soak(*limits, soak_time);
    if (options_.overlap) overlap(*limits);
  }
  envelope_.complete = !is_interrupted() && !is_lost_ && !was_short && Clock::now() < end_;
  return saved_;
}

}  // namespace oomless::measure
