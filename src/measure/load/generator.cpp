#include "measure/load/generator.h"

#include <algorithm>
#include <ctime>

#include "base/json_text.h"
#include "base/quantity.h"
#include "measure/load/response_reader.h"

namespace oomless::measure {
namespace {

using namespace std::chrono_literals;
using net::Io;
using net::Task;

constexpr Duration tick_interval = 100ms;

/// An engine may answer this between two batches, so polling it often would slow it down.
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

class LoadGenerator::WaveRunner {
 public:
  WaveRunner(LoadGenerator& generator, std::span<const Request> requests)
      : generator_(generator), requests_(requests) {
    wave_.results.resize(requests.size());
  }

  Wave run() && {
    const double cpu = own_cpu_seconds();
    // Bodies that are due at the start are built first, so that building delays none of them.
    for (const Request& request : requests_) {
      if (request.due == Duration{}) ready_.push_back(generator_.body_of(request));
    }
    start_ = Clock::now();
    loop_.spawn(dispatch());
    loop_.spawn(run_ticks());
    if (generator_.target_.activity) loop_.spawn(poll());
    loop_.run();
    wave_.seconds = to_seconds(Clock::now() - start_);
    wave_.busy_seconds = own_cpu_seconds() - cpu;
    return std::move(wave_);
  }

 private:
  Task<> dispatch() {
    net::Waiter waiter(loop_);
    for (std::size_t i = 0; i < requests_.size() && failures_ < failures_to_stop; ++i) {
      const Instant due = start_ + requests_[i].due;
      std::string body =
          i < ready_.size() ? std::move(ready_[i]) : generator_.body_of(requests_[i]);
      loop_.set_alarm(due);
      co_await waiter.pause_until(due);
      wave_.worst_lag = std::max(wave_.worst_lag, to_seconds(Clock::now() - due));
      if (in_flight_ < max_concurrency) {
        loop_.spawn(send(i, std::move(body)));
      } else {
        wave_.results[i] = {RequestResult::Kind::failed,
                            fmt::format("a backlog of over {} requests", max_concurrency)};
        ++failures_;
      }
    }
    has_sent_all_ = true;
    if (in_flight_ == 0) loop_.stop();
  }

  Task<> run_ticks() {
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
      const auto reply = co_await target.upstream.call(waiter, target.activity->route, "",
                                                       Clock::now() + generator_.timeout_);
      const engine::Activity activity =
          target.activity->read(reply && reply->status == 200 ? reply->body : "");
      generator_.most_reported_ = std::max(
          generator_.most_reported_, activity.running.value_or(0) + activity.waiting.value_or(0));
    }
  }

  Task<> send(std::size_t index, std::string body) {
    net::Waiter waiter(loop_);
    RequestResult& result = wave_.results[index];
    ResponseReader reader(requests_[index], result);
    wave_.in_flight = std::max(wave_.in_flight, ++in_flight_);
    const Instant due = start_ + requests_[index].due;
    const Io<> ended = co_await exchange(waiter, index, body, reader);
    if (result.status == 200 && !(requests_[index].cancels_at_first_token && result.first_token))
      reader.conclude(generator_.target_.calibration, to_seconds(Clock::now() - due));
    if (!ended && result.kind != RequestResult::Kind::completed &&
        (result.status == 0 || ended.error() == net::Fault::timeout)) {
      result.kind = RequestResult::Kind::failed;
      result.reason = ended.error() == net::Fault::timeout
                          ? "no whole answer within " + format_duration(generator_.timeout_)
                          : "a lost connection";
    }
    failures_ += result.kind == RequestResult::Kind::failed ? 1 : 0;
    held_ -= reader.held();
    overlap_ -= result.first_token ? 1 : 0;
    if (--in_flight_ == 0 && has_sent_all_) loop_.stop();
  }

  Task<Io<>> exchange(net::Waiter& waiter, std::size_t index, std::string& body,
                      ResponseReader& reader) {
    Target& target = generator_.target_;
    RequestResult& result = wave_.results[index];
    const Instant due = start_ + requests_[index].due;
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
    result.status = reply->status;
    if (result.status != 200) {
      const Io<std::string> error = co_await server.read_body(longest_error, deadline);
      reader.refuse(error.value_or(""));
      co_return Io<>();
    }
    std::string stream;
    bool may_batch = true;
    for (step = {}; step && !server.body_has_ended() && stream.size() < net::max_reply.value;) {
      const std::size_t batch = may_batch ? reader.untimed_bytes() : 0;
      server.set_low_water(batch);
      const Instant look = batch > 0 ? std::min(deadline, Clock::now() + longest_batch) : deadline;
      step = co_await server.read_some_body(stream, look);
      if (!step && step.error() == net::Fault::timeout && look < deadline) {
        may_batch = false;  // A stream as slow as this costs little.
        step = {};
      }
      const Tokens before = reader.held();
      const bool had_begun = result.first_token.has_value();
      std::string_view rest = stream;
      reader.take_events(rest, to_seconds(Clock::now() - due));
      stream.erase(0, stream.size() - rest.size());
      wave_.held = std::max(wave_.held, held_ += reader.held() - before);
      if (!had_begun && result.first_token) wave_.overlap = std::max(wave_.overlap, ++overlap_);
      if (requests_[index].cancels_at_first_token && result.first_token) break;
      if (Clock::now() > deadline) step = net::fault(net::Fault::timeout);
    }
    co_return step;
  }

  LoadGenerator& generator_;
  std::span<const Request> requests_;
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

Wave LoadGenerator::send_wave(std::span<const Request> requests) {
  return WaveRunner(*this, requests).run();
}

std::string LoadGenerator::body_of(const Request& request) {
  std::string body = fmt::format(
      R"({{"model":{},"stream":true,"stream_options":{{"include_usage":true}},"max_tokens":{},)",
      json::quote(target_.model), request.output.value);
  if (!request.messages.empty())
    return body + R"("temperature":0,"messages":)" + request.messages + "}";
  if (target_.takes_ignore_eos) body += R"("ignore_eos":true,)";
  body += target_.has_chat ? R"("messages":[{"role":"user","content":")" : R"("prompt":")";
  prompts_.append(target_.calibration, request, body);
  return body += target_.has_chat ? "\"}]}" : "\"}";
}

RequestResult LoadGenerator::try_units(std::uint64_t units) {
  const std::vector<Request> requests{{Tokens{units}, Tokens{1}}};
  return send_wave(requests).results.front();
}

Result<> LoadGenerator::calibrate() {
  constexpr std::uint64_t few = 4;
  constexpr std::uint64_t many = 28;
  TokenCalibration& calibration = target_.calibration = {};
  const RequestResult first = try_units(few);
  RequestResult shorter = first;
  for (unsigned other = 1; other < 4 && shorter.status >= 400 && shorter.status != 401; ++other) {
    target_.takes_ignore_eos = other % 2 == 0;
    target_.has_chat = other < 2;
    shorter = try_units(few);
  }
  if (shorter.kind == RequestResult::Kind::abandoned)
    return fail("it was stopped before a first answer came");
  if (shorter.kind != RequestResult::Kind::completed) {
    return fail("a short request to /v1/chat/completions gets {}{}", first.reason,
                first.status == 401   ? ": give --api-key"
                : first.status == 404 ? ": is --model right?"
                                      : "");
  }
  std::optional<TokenCalibration> found;
  for (const bool uses_letters : {false, true}) {
    calibration = {uses_letters};
    if (uses_letters) shorter = try_units(few);
    const RequestResult longer = try_units(many);
    if (!shorter.prompt || longer.prompt <= shorter.prompt) break;
    const double slope =
        static_cast<double>((*longer.prompt - *shorter.prompt).value) / (many - few);
    if (!found || slope == 1)
      found = {uses_letters, slope, *shorter.prompt - scaled(Tokens{few}, slope), true};
    if (slope == 1) break;
  }
  calibration = found.value_or(TokenCalibration());
  return {};
}

}  // namespace oomless::measure
