#include "gateway/recorder.h"

#include <algorithm>
#include <ctime>
#include <filesystem>

#include <fcntl.h>
#include <sys/file.h>

#include "base/text.h"
#include "diagnose/fixes.h"
#include "diagnose/rules.h"
#include "gateway/log.h"
#include "platform/host/files.h"

namespace oomless::gateway {
namespace {

constexpr Duration count_interval = std::chrono::seconds(15);
constexpr std::size_t fixes_told = 2;

/// It has only our own words, and numbers: nothing of the engine's output, where prompts may be.
std::string report(const diagnose::Incident& incident, const diagnose::Verdict& verdict) {
  std::string text = fmt::format("oomless diagnosis {}: {}", verdict.code(), verdict.sentence());
  const diagnose::Advice advice = diagnose::advise(incident, verdict);
  for (const std::string& note : advice.notes) text += " " + note;
  for (std::size_t i = 0; i < std::min(advice.fixes.size(), fixes_told); ++i) {
    const diagnose::Fix& fix = advice.fixes[i];
    text += fmt::format(" Fix {}: {}", i + 1, fix.action);
    if (!fix.setting.empty()) text += fmt::format(" ({})", fix.setting);
  }
  return text;
}

/// Where everything was killed at once, the next gateway is the first that can say so.
void tell_of_last_run(const std::string& path) {
  const Result<std::string> text = host::read_text(path);
  diagnose::Incident incident;
  if (!text || contains(*text, R"("is":"end")") || !incident.read(path, *text)) return;
  const diagnose::Verdict verdict = diagnose::judge(incident).front();
  if (verdict.fact != nullptr)
    log_warning("the last run was cut off; " + report(incident, verdict));
}

std::optional<std::uint64_t> since(std::optional<std::uint64_t> before,
                                   std::optional<std::uint64_t> after) {
  return before && after >= before ? std::optional(*after - *before) : std::nullopt;
}

}  // namespace

Recorder::Flight::Flight(Recorder& recorder, const Record& record)
    : recorder_(recorder), run_(recorder.run_) {
  if (recorder.record_ && record.reserved)
    place_ = recorder.record_->note_request(
        {recorder.now(), record.received, record.prompt, *record.reserved});
}

Recorder::Flight::~Flight() {
  if (place_ && run_ == recorder_.run_)
    recorder_.record_->note_request_over(*place_, recorder_.now(), was_lost);
}

void Recorder::open_file() {
  const std::string& path = options_->flight_record;
  if (path.empty() || (run_ > 1 && !file_)) return;
  const auto give_up = [&](std::string_view reason) {
    file_ = host::Descriptor();
    log_warning(fmt::format("no flight record is kept: {}: {}; see --flight-record",
                            printable(path), reason));
  };
  if (run_ == 1) {
    const host::Descriptor old(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (old && flock(old.number(), LOCK_EX | LOCK_NB) != 0)
      return give_up("another gateway has it");
    const std::string text = old ? host::read_text(path).value_or("other") : "";
    if (old && (!std::filesystem::is_regular_file(path) ||
                (!trim(text).empty() && !contains(text, diagnose::any_flight_schema))))
      return give_up("something else is there");
    tell_of_last_run(path);
  }
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  std::filesystem::rename(path, path + ".previous", ignored);
  file_ = host::Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!file_) return give_up(system_message(errno));
  flock(file_.number(), LOCK_EX | LOCK_NB);
  if (run_ == 1) log_info("the flight record is " + printable(path));
}

host::ChildProcess::Listener Recorder::begin(const Options& options) {
  options_ = &options;
  if (++run_ == 1) nvml_ = host::Nvml::open().value_or(host::Nvml());
  has_ended_ = false;
  started_ = counted_ = Clock::now();
  memory_ = host::read_memory().value_or(host::Memory());
  counts_.fill(host::read_oom_counts(memory_));
  open_file();
  const diagnose::FlightRecord::Start start{name_of(options.engine.value_or(engine::Kind::generic)),
                                            std::time(nullptr),
                                            options.host_memory.value_or(memory_.capacity),
                                            options.host_memory || !memory_.limiter.empty()};
  record_.emplace(start, [this](std::size_t offset, std::string_view text) {
    if (!file_) return;
    const ssize_t count =
        pwrite(file_.number(), text.data(), text.size(), static_cast<off_t>(offset));
    if (count == std::ssize(text)) return;
    log_warning("the flight record is given up: " + system_message(count < 0 ? errno : ENOSPC));
    // One that never had its first line would push out the previous one at the next start.
    if (offset == 0) unlink(options_->flight_record.c_str());
    file_ = host::Descriptor();
  });
  return [&sieve = output_.emplace()](int descriptor, std::string_view text) {
    sieve.feed(text);
    (void)host::write_all(descriptor, text);  // An engine must not die of a closed log.
  };
}

void Recorder::note_ready(const Terms& terms) {
  if (record_ && !has_ended_)
    record_->note_ready(now(), terms.capacity.pool, terms.window, terms.capacity.slots);
}

void Recorder::note_sample(std::optional<Bytes> host, const admission::Scheduler& scheduler) {
  if (!record_ || has_ended_) return;
  std::optional<Bytes> gpu;
  for (const host::NvidiaGpu& one : nvml_.read().value_or(std::vector<host::NvidiaGpu>()))
    gpu = std::max(gpu.value_or(Bytes{}), one.used);
  const admission::Ledger& ledger = scheduler.ledger();
  record_->note_sample(
      {now(), host, gpu, ledger.running(), scheduler.waiting(), ledger.reserved().cells});
  if (Clock::now() - counted_ < count_interval) return;
  counted_ = Clock::now();
  counts_ = {counts_[1], host::read_oom_counts(memory_)};
}

void Recorder::note_stop() {
  has_ended_ = true;
  record_->note_end({now(), "stopped"});
}

void Recorder::note_death(std::optional<host::Ending> ending) {
  has_ended_ = true;
  const host::OomCounts counts = host::read_oom_counts(memory_);
  const std::string_view how = ending && ending->is_signal ? "signalled" : "exited";
  record_->note_end({now(), ending ? how : "hung", ending ? ending->code : 0,
                     since(counts_[0].kills, counts.kills),
                     since(counts_[0].limit_hits, counts.limit_hits)});
  diagnose::Incident incident;
  (void)incident.read("output", std::move(*output_).finish());
  (void)incident.read("record", record_->text());
  const diagnose::Verdict verdict = diagnose::judge(incident).front();
  record_->note_verdict(verdict.code());
  const std::string text = report(incident, verdict);
  log_warning(text);
  const host::Descriptor log(
      open(options_->termination_log.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC | O_NONBLOCK));
  if (log) (void)host::write_all(log.number(), text + "\n");
}

}  // namespace oomless::gateway
