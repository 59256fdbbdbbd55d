// The parts of a session other than its cells.

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "measure/search/session.h"
#include "platform/net/socket.h"

namespace oomless::measure {
namespace {

using namespace std::chrono_literals;
using envelope::Cell;
using envelope::Limits;

constexpr Duration recovery_timeout = 60s;
constexpr Duration abandoned_work_timeout = 5s;
constexpr Duration memory_return_timeout = 1s;
const Request short_chat{Tokens{64}, Tokens{8}};

/// Sends `requests` once.
auto once(std::vector<Request> requests) {
  return [requests = std::move(requests)](const std::vector<Wave>& waves) {
    return waves.empty() ? requests : std::vector<Request>();
  };
}

Cell scenario(std::string kind, std::span<const Request> requests) {
  const Request& longest = *std::ranges::max_element(
      requests, {}, [](const Request& request) { return request.prompt + request.output; });
  return {
      .kind = std::move(kind), .prompt_tokens = longest.prompt, .output_tokens = longest.output};
}

/// A load well inside the limits.
std::vector<Request> light_wave(const Limits& limits) {
  const std::uint64_t count = std::min<std::uint64_t>(limits.max_sequences, 2);
  const Tokens context =
      std::min({limits.max_context, limits.kv_tokens / (2 * count), Tokens{1024}});
  return std::vector<Request>(
      count, {std::max(context - short_chat.output, Tokens{1}), short_chat.output});
}

}  // namespace

bool Session::has_run(std::string_view scenario) const {
  return std::ranges::count(envelope_.scenarios, scenario, &Cell::kind) > 0;
}

bool Session::has_tried_recovery(std::string_view after) const {
  return std::ranges::count(envelope_.recovery, after, &envelope::Recovery::after) > 0;
}

void Session::recover(std::string after, std::optional<Bytes> before) {
  doing_ = "recovering from " + after;
  envelope::Recovery recovery{std::move(after)};
  const Instant start = Clock::now();
  // Only an engine of our own is known to have nothing else to do.
  if (recovery.after == "cancellation" &&
      std::ranges::none_of(envelope_.cells, &Cell::other_traffic)) {
    for (std::optional<double> running; (running = target_.ask_activity().running);) {
      recovery.abandoned_work_runs = running > 0.0;
      if (running == 0.0 || Clock::now() - start > abandoned_work_timeout) break;
      for (int i = 0; i < 4; ++i) rest();
    }
  }
  while (!is_lost_ && !recovery.works_after_s && Clock::now() - start < recovery_timeout &&
         rest()) {
    if (generator_.send_wave({&short_chat, 1}).results.front().kind ==
        RequestResult::Kind::completed) {
      recovery.works_after_s = to_seconds(Clock::now() - start);
    } else {
      for (int i = 0; i < 10; ++i) rest();
    }
  }
  if (!recovery.works_after_s && !is_lost_ && !tick()) return;
  is_lost_ = !recovery.works_after_s;
  if (is_lost_) warn("The server did not recover, so the run ended early.");

  recovery.memory_before_bytes = before;
  const auto same =
      std::ranges::find(envelope_.recovery, recovery.after, &envelope::Recovery::after);
  const bool is_first = same == envelope_.recovery.end();
  for (const Instant end = Clock::now() + memory_return_timeout; before && is_first; rest()) {
    recovery.memory_after_bytes = sample().held;
    if (recovery.memory_after_bytes)
      recovery.memory_returned =
          recovery.memory_after_bytes <= scaled(*before, 1.05) + mebibytes(4);
    if (recovery.memory_returned != false || Clock::now() > end) break;
  }
  if (is_first) {
    envelope_.recovery.push_back(recovery);
  } else if (!recovery.works_after_s || recovery.works_after_s > same->works_after_s) {
    same->works_after_s = recovery.works_after_s;  // The worst counts.
  }
}

void Session::replay() {
  if (options_.schedule.empty() || has_run("trace")) return;
  std::vector<Request> requests = options_.schedule;
  // The last requests need time to finish.
  const Duration last = options_.grid.is_given() ? time_left() / 2 : time_left() * 4 / 5;
  if (std::erase_if(requests, [&](const Request& request) {
        return request.due > last && request.due > Duration{};
      }) > 0) {
    warn(fmt::format(
        "There was time for the first {} of {} requests; see --max-duration and --speed.",
        format_count(requests.size()), format_count(options_.schedule.size())));
  }
  Cell cell = scenario("trace", requests);
  keep(run_load(std::move(cell), once(std::move(requests))));
}

void Session::ask_questions() {
  const std::vector<Question>& questions = options_.questions;
  if (questions.empty() ||
      (envelope_.quality && envelope_.quality->file_digest == options_.questions_digest))
    return;
  // One at a time, since a batch changes the arithmetic, and with it the answers.
  envelope::Quality quality{options_.questions_digest};
  std::size_t unanswered = 0;
  for (const Question& question : questions) {
    doing_ = fmt::format("prompt {} of {}", quality.passed.size() + 1, questions.size());
    const RequestResult answer = generator_.send_wave({&question.request, 1}).results.front();
    if (answer.kind == RequestResult::Kind::abandoned)
      return warn("The prompts for quality were not all answered in time.");
    const bool is_whole = answer.kind == RequestResult::Kind::completed;
    unanswered += is_whole ? 0 : 1;
    quality.passed.push_back(
        is_whole && std::ranges::all_of(question.checks,
                                        [&](const auto& check) { return check(answer.text); }));
    quality.answer_digests.push_back(digest(question.request.messages + answer.text));
  }
  if (unanswered > 0)
    warn(fmt::format(
        "{} of the prompts for quality were refused or failed, and count as not passed.",
        unanswered));
  envelope_.quality = std::move(quality);
  saved_ = save_();
}

/// Two documents that together take most of the pool, among chats that arrive one by one.
void Session::mix(const Limits& limits) {
  if (has_run("mixed") || limits.max_sequences < 2) return;
  const Request chat{Tokens{96}, Tokens{32}};
  const std::uint64_t documents = limits.max_sequences > 2 ? 2 : 1;
  const Tokens room = limits.kv_tokens - (chat.prompt + chat.output) *
                                             std::min<std::uint64_t>(limits.max_sequences, 16);
  const Tokens length = std::min(limits.max_context, scaled(room, 0.9) / documents);
  if (length < (chat.prompt + chat.output) * 2) return;
  std::vector<Request> requests(16, chat);
  requests.insert(requests.begin() + 4, documents, {length - chat.output, chat.output});
  for (std::size_t i = 0; i < requests.size(); ++i)
    requests[i].due = 200ms * static_cast<int>(i - (i == 5 ? documents - 1 : 0));
  keep(run_load(scenario("mixed", requests), once(requests)));
}

/// For an engine that the search could not overload, because it queues.
void Session::overload(const Limits& limits) {
  if (has_run("overload") || has_tried_recovery("overload")) return;
  std::vector<Request> requests = light_wave(limits);
  requests.resize(std::min(4 * limits.max_sequences, max_concurrency), Request(requests.front()));
  const std::optional<Bytes> before = sample().held;
  const Cell cell = run_load(scenario("overload", requests), once(requests));
  if (cell.completed > 0 && cell.failed + cell.rejected == 0) recover("overload", before);
  keep(cell);
}

void Session::cancel(const Limits& limits) {
  if (!may_continue() || has_tried_recovery("cancellation")) return;
  doing_ = "cancelling requests";
  const std::uint64_t count = std::min<std::uint64_t>(limits.max_sequences, 4);
  const Tokens context = std::min(limits.max_context, limits.kv_tokens / count);
  const Tokens prompt = std::min(short_chat.prompt, context / 2);
  const std::vector<Request> requests(count, {.prompt = prompt,
                                              .output = std::max(context - prompt, Tokens{1}),
                                              .cancels_at_first_token = true});
  const std::optional<Bytes> before = sample().held;
  (void)generator_.send_wave(requests);
  recover("cancellation", before);
}

void Session::soak(const Limits& limits, Duration duration) {
  const bool was_shorter =
      options_.soak && envelope_.soak && envelope_.soak->duration_s < 0.9 * to_seconds(duration);
  if (has_run("soak") && !was_shorter) return;
  const std::vector<Request> requests = light_wave(limits);
  const Instant end = std::min(Clock::now() + duration, end_ - 1s);
  std::vector<std::pair<std::uint64_t, Bytes>> samples;
  const Cell cell = run_load(scenario("soak", requests), [&](const std::vector<Wave>& waves) {
    if (const std::optional<Bytes> held = sample().held)
      samples.emplace_back(waves.size() * requests.size(), *held);
    return Clock::now() < end ? requests : std::vector<Request>();
  });
  if (is_interrupted() || cell.status == envelope::Status::skipped) return;
  envelope_.soak = classify_soak(samples);
  envelope_.soak->requests = cell.completed;
  envelope_.soak->duration_s = cell.duration_s;
  std::erase_if(envelope_.scenarios, [](const Cell& earlier) { return earlier.kind == "soak"; });
  keep(cell);
}

void Session::overlap(const Limits& limits) {
  if (has_run("overlap") || !may_continue()) return;
  const Result<net::Address> address = net::free_loopback_address();
  EngineProcess second(*options_.command, {address.value_or(net::Address()), options_.url.path},
                       options_.key, options_.engine_log, options_.post_mortem);
  const Instant start = Clock::now();
  envelope::Overlap result{.reason = "it was not ready in the time that was left"};
  if (const Result<> started = address ? second.start() : fail("{}", address.error().message);
      !started) {
    envelope_.overlap = {.reason = started.error().message};
    return;
  }
  has_second_replica_ = true;
  sampler_.follow({engine_->pid(), second.pid()});
  const std::vector<Request> requests = light_wave(limits);
  const Cell cell = run_load(scenario("overlap", requests), [&](const std::vector<Wave>& waves) {
    if (const std::optional<std::string> death = second.death()) result.reason = *death;
    if (!second.death() && second.is_ready()) result = {to_seconds(Clock::now() - start)};
    return waves.empty() || !(second.death() || result.second_ready_s) ? requests
                                                                       : std::vector<Request>();
  });
  if (is_interrupted()) return;
  envelope_.overlap = result;
  keep(cell);
}

}  // namespace oomless::measure
