#include "measure/generator.h"

#include <algorithm>
#include <ctime>

#include "base/json_text.h"
#include "base/quantity.h"
#include "measure/reading.h"

namespace oomless::measure {
namespace {

using namespace std::chrono_literals;
using net::Io;
using net::Task;

constexpr Duration tick_interval = 100ms;

/// llama-server answers this between two batches, so it is asked seldom.
constexpr Duration activity_interval = 2s;

/// Wake-ups are most of the generator's CPU, so tokens whose times are not needed are read in
/// batches.
constexpr Duration longest_batch = 20ms;

constexpr std::uint64_t failures_to_stop = 10;
constexpr Bytes longest_error = mebibytes(1);

double own_cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

}  // namespace

class Generator::Volley {
 public:
  Volley(Generator& generator, std::span<const Shot> shots) : generator_(generator), shots_(shots) {
    wave_.outcomes.resize(shots.size());
  }

  Wave run() && {
    const double cpu = own_cpu_seconds();
    // Those that are due at once must not wait for each other's making.
    for (const Shot& shot : shots_) {
      if (shot.due == Duration{}) ready_.push_back(generator_.body_of(shot));
    }
    start_ = Clock::now();
    loop_.spawn(dispatch());
    loop_.spawn(keep_watch());
    if (!generator_.target_.activity_route.empty()) loop_.spawn(poll());
    loop_.run();
    wave_.seconds = to_seconds(Clock::now() - start_);
    wave_.busy_seconds = own_cpu_seconds() - cpu;
    return std::move(wave_);
  }

 private:
  Task<> dispatch() {
    net::Waiter waiter(loop_);
    for (std::size_t i = 0; i < shots_.size() && failures_ < failures_to_stop; ++i) {
      const Instant due = start_ + shots_[i].due;
      std::string body = i < ready_.size() ? std::move(ready_[i]) : generator_.body_of(shots_[i]);
      loop_.set_alarm(due);
      co_await waiter.pause_until(due);
      wave_.worst_lag = std::max(wave_.worst_lag, to_seconds(Clock::now() - due));
      if (in_flight_ < max_concurrency) {
        loop_.spawn(send(i, std::move(body)));
      } else {
        wave_.outcomes[i] = {Outcome::Kind::failed,
                             fmt::format("a backlog of over {} requests", max_concurrency)};
        ++failures_;
      }
    }
    has_sent_all_ = true;
    if (in_flight_ == 0) loop_.stop();
  }

  Task<> keep_watch() {
    net::Waiter waiter(loop_);
    while (true) {
      co_await waiter.pause_until(generator_.next_tick_);
      generator_.next_tick_ = Clock::now() + tick_interval;
      if (!generator_.tick_()) loop_.stop();
    }
  }

  Task<> poll() {
    net::Waiter waiter(loop_);
    Target& target = generator_.target_;
    while (true) {
      co_await waiter.pause_until(generator_.next_poll_);
      generator_.next_poll_ = Clock::now() + activity_interval;
      const auto reply = co_await target.upstream.call(waiter, target.activity_route, "",
                                                       Clock::now() + generator_.timeout_);
      const engine::Activity activity = target.read_activity(reply ? reply->body : "");
      generator_.most_reported_ = std::max(
          generator_.most_reported_, activity.running.value_or(0) + activity.waiting.value_or(0));
    }
  }

  Task<> send(std::size_t index, std::string body) {
    net::Waiter waiter(loop_);
    Outcome& outcome = wave_.outcomes[index];
    Reading reading(shots_[index], outcome);
    wave_.in_flight = std::max(wave_.in_flight, ++in_flight_);
    const Instant due = start_ + shots_[index].due;
    const Io<> ended = co_await exchange(waiter, index, body, reading);
    if (outcome.status == 200 && !(shots_[index].leaves_early && outcome.first_token))
      reading.conclude(generator_.target_.ruler, to_seconds(Clock::now() - due));
    if (!ended && outcome.kind != Outcome::Kind::completed &&
        (outcome.status == 0 || ended.error() == net::Fault::timeout)) {
      outcome.kind = Outcome::Kind::failed;
      outcome.reason = ended.error() == net::Fault::timeout
                           ? "no whole answer within " + format_duration(generator_.timeout_)
                           : "a lost connection";
    }
    failures_ += outcome.kind == Outcome::Kind::failed ? 1 : 0;
    held_ -= reading.held();
    overlap_ -= outcome.first_token ? 1 : 0;
    if (--in_flight_ == 0 && has_sent_all_) loop_.stop();
  }

  Task<Io<>> exchange(net::Waiter& waiter, std::size_t index, std::string& body, Reading& reading) {
    Target& target = generator_.target_;
    Outcome& outcome = wave_.outcomes[index];
    const Instant due = start_ + shots_[index].due;
    const Instant deadline = due + generator_.timeout_;
    Io<net::Socket> socket = co_await target.upstream.connect(waiter, deadline);
    if (!socket) co_return net::fault(net::Fault::closed);
    net::Connection server(std::move(*socket), waiter);
    const std::string head = target.upstream.own_head(target.route(), body);
    // A server may refuse a request, and hang up, before it has read all of it.
    Io<> step = co_await server.write(head, body, generator_.timeout_);
    std::string().swap(body);
    const Io<net::Head> reply = co_await server.read_head(net::MessageKind::response, deadline);
    if (!reply) co_return net::fault(reply.error());
    outcome.status = reply->status;
    if (outcome.status != 200) {
      const Io<std::string> error = co_await server.read_body(longest_error, deadline);
      reading.refuse(error.value_or(""));
      co_return Io<>();
    }
    std::string stream;
    bool may_batch = true;
    for (step = {}; step && !server.body_has_ended() && stream.size() < net::max_reply.value;) {
      const std::size_t batch = may_batch ? reading.untimed_bytes() : 0;
      server.set_low_water(batch);
      const Instant look = batch > 0 ? std::min(deadline, Clock::now() + longest_batch) : deadline;
      step = co_await server.read_some_body(stream, look);
      if (!step && step.error() == net::Fault::timeout && look < deadline) {
        may_batch = false;  // A stream as slow as this costs little.
        step = {};
      }
      const Tokens before = reading.held();
      const bool had_begun = outcome.first_token.has_value();
      std::string_view rest = stream;
      reading.take_events(rest, to_seconds(Clock::now() - due));
      stream.erase(0, stream.size() - rest.size());
      wave_.held = std::max(wave_.held, held_ += reading.held() - before);
      if (!had_begun && outcome.first_token) wave_.overlap = std::max(wave_.overlap, ++overlap_);
      if (shots_[index].leaves_early && outcome.first_token) break;
      if (Clock::now() > deadline) step = net::fault(net::Fault::timeout);
    }
    co_return step;
  }

  Generator& generator_;
  std::span<const Shot> shots_;
  std::vector<std::string> ready_;
  Wave wave_;
  Instant start_;
  std::uint64_t in_flight_ = 0;
  std::uint64_t overlap_ = 0;
  std::uint64_t failures_ = 0;
  Tokens held_;
  bool has_sent_all_ = false;
  net::Loop loop_;
};

Wave Generator::fire(std::span<const Shot> shots) { return Volley(*this, shots).run(); }

std::string Generator::body_of(const Shot& shot) {
  std::string body = fmt::format(
      R"({{"model":{},"stream":true,"stream_options":{{"include_usage":true}},"max_tokens":{},)",
      json::quote(target_.model), shot.output.value);
  if (!shot.messages.empty()) return body + R"("temperature":0,"messages":)" + shot.messages + "}";
  if (target_.takes_ignore_eos) body += R"("ignore_eos":true,)";
  body += target_.has_chat ? R"("messages":[{"role":"user","content":")" : R"("prompt":")";
  prompts_.append(target_.ruler, shot, body);
  return body += target_.has_chat ? "\"}]}" : "\"}";
}

Outcome Generator::try_units(std::uint64_t units) {
  const std::vector<Shot> shots{{Tokens{units}, Tokens{1}}};
  return fire(shots).outcomes.front();
}

Result<> Generator::calibrate() {
  constexpr std::uint64_t few = 4;
  constexpr std::uint64_t many = 28;
  Ruler& ruler = target_.ruler = {};
  const Outcome first = try_units(few);
  Outcome shorter = first;
  for (unsigned other = 1; other < 4 && shorter.status >= 400 && shorter.status != 401; ++other) {
    target_.takes_ignore_eos = other % 2 == 0;
    target_.has_chat = other < 2;
    shorter = try_units(few);
  }
  if (shorter.kind == Outcome::Kind::abandoned)
    return fail("it was stopped before a first answer came");
  if (shorter.kind != Outcome::Kind::completed) {
    return fail("a short request to /v1/chat/completions gets {}{}", first.reason,
                first.status == 401   ? ": give --api-key"
                : first.status == 404 ? ": is --model right?"
                                      : "");
  }
  std::optional<Ruler> found;
  for (const bool uses_letters : {false, true}) {
    ruler = {uses_letters};
    if (uses_letters) shorter = try_units(few);
    const Outcome longer = try_units(many);
    if (!shorter.prompt || longer.prompt <= shorter.prompt) break;
    const double slope =
        static_cast<double>((*longer.prompt - *shorter.prompt).value) / (many - few);
    if (!found || slope == 1)
      found = {uses_letters, slope, *shorter.prompt - scaled(Tokens{few}, slope), true};
    if (slope == 1) break;
  }
  ruler = found.value_or(Ruler());
  return {};
}

}  // namespace oomless::measure
