#include "diagnose/flight_record/flight_record.h"

#include "base/error.h"

namespace oomless::diagnose {
namespace {

constexpr std::size_t width = 256;

enum Slot : std::size_t { start_slot, ready_slot, end_slot, verdict_slot, peak_slots, rings = 6 };

std::string number(std::optional<std::uint64_t> value) {
  return value ? std::to_string(*value) : "null";
}

template <class Unit>
std::string number(std::optional<Count<Unit>> count) {
  return count ? std::to_string(count->value) : "null";
}

std::string line_of(std::string_view kind, const FlightRecord::Sample& sample) {
  return fmt::format(R"({{"is":"{}","t":{:.2f},"host_bytes":{},"gpu_bytes":{},"running":{},)"
                     R"("waiting":{},"reserved_tokens":{}}})",
                     kind, sample.time, number(sample.host), number(sample.gpu), sample.running,
                     sample.waiting, sample.reserved.value);
}

std::string line_of(const FlightRecord::Request& request, std::string_view rest) {
  return fmt::format(
      R"({{"is":"request","t":{:.2f},"body_bytes":{},"prompt_tokens":{},"reserved_tokens":{}{}}})",
      request.time, request.body.value, number(request.prompt), request.reserved.value, rest);
}

}  // namespace

FlightRecord::FlightRecord(const Start& start,
                           std::function<void(std::size_t, std::string_view)> store)
    : store_(std::move(store)) {
  for (std::size_t slot = 0; slot < rings + recent_samples + older_samples + requests; ++slot)
    text_.append(width - 1, ' ').push_back('\n');
  store_(0, text_);
  put(start_slot, fmt::format(R"({{"schema":"{}","engine":"{}","started":{},)"
                              R"("host_limit_bytes":{},"limit_is_cgroups":{}}})",
                              flight_schema, start.engine, start.unix_time, start.host_limit.value,
                              start.limit_is_cgroups));
}

void FlightRecord::put(std::size_t slot, std::string_view line) {
  require(line.size() < width, "a line of the flight record fits its slot");
  text_.replace(slot * width, width - 1, fmt::format("{:{}}", line, width - 1));
  store_(slot * width, std::string_view(text_).substr(slot * width, width));
}

void FlightRecord::note_ready(double time, Tokens pool, Tokens window, std::uint64_t sequences) {
  put(ready_slot,
      fmt::format(
          R"({{"is":"ready","t":{:.2f},"kv_tokens":{},"max_context":{},"max_sequences":{}}})", time,
          pool.value, window.value, sequences));
}

void FlightRecord::note_sample(const Sample& sample) {
  put(rings + samples_ % recent_samples, line_of("sample", sample));
  if (sample.host > host_peak_) {
    host_peak_ = *sample.host;
    put(peak_slots, line_of("host_peak", sample));
  }
  if (sample.gpu > gpu_peak_) {
    gpu_peak_ = *sample.gpu;
    put(peak_slots + 1, line_of("gpu_peak", sample));
  }
  if (samples_++ % stride_ != 0) return;
  std::size_t first_changed = older_.size();
  if (older_.size() == older_samples) {  // Every other one goes, so that they span any run.
    for (std::size_t i = 0; i < older_samples / 2; ++i) older_[i] = older_[2 * i];
    older_.resize(older_samples / 2);
    stride_ *= 2;
    first_changed = 0;
  }
  older_.push_back(sample);
  for (std::size_t i = first_changed; i < older_.size(); ++i)
    put(rings + recent_samples + i, line_of("sample", older_[i]));
}

std::optional<std::size_t> FlightRecord::note_request(const Request& request) {
  for (std::size_t tried = 0; tried < requests; ++tried) {
    const std::size_t place = next_place_++ % requests;
    if (running_.at(place)) continue;
    running_.at(place) = request;
    put(rings + recent_samples + older_samples + place, line_of(request, ""));
    return place;
  }
  return std::nullopt;
}

void FlightRecord::note_request_over(std::size_t place, double time, bool was_lost) {
  put(rings + recent_samples + older_samples + place,
      line_of(*running_.at(place), fmt::format(R"(,"until":{:.2f},"lost":{})", time, was_lost)));
  running_.at(place).reset();
}

void FlightRecord::note_end(const End& end) {
  put(end_slot,
      fmt::format(
          R"({{"is":"end","t":{:.2f},"how":"{}","code":{},"oom_kills":{},"limit_hits":{}}})",
          end.time, end.how, end.code, number(end.oom_kills), number(end.limit_hits)));
}

void FlightRecord::note_verdict(std::string_view verdict) {
  put(verdict_slot, fmt::format(R"({{"is":"verdict","verdict":"{}"}})", verdict));
}

}  // namespace oomless::diagnose
