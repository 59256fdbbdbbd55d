#include "admission/throughput.h"

#include <algorithm>

namespace oomless::admission {
namespace {

constexpr std::size_t remembered_runs = 8;
constexpr std::size_t enough_first_tokens = 8;

/// A large model on a CPU, for an engine that has not been timed.
constexpr double slow_seconds_a_prompt_token = 0.05;
constexpr double slow_seconds_an_output_token = 0.25;

/// Deep contexts and full batches are slower than the mean.
constexpr double slowdown = 5;

/// A prompt that was timed by its bytes may have had this many for each token.
constexpr double bytes_a_token = 4;

void blend(std::optional<double>& mean, double sample) {
  constexpr double weight_of_latest = 0.2;
  mean = mean.value_or(sample) + weight_of_latest * (sample - mean.value_or(sample));
}

double real(Tokens tokens) { return static_cast<double>(tokens.value); }

}  // namespace

void Throughput::learn_prefill(Tokens prompt, Duration time) {
  blend(seconds_a_prompt_token_, to_seconds(time) / real(prompt));
}

void Throughput::learn_run(Tokens output, Duration time) {
  blend(run_seconds_, to_seconds(time));
  if (output > Tokens{}) blend(seconds_an_output_token_, to_seconds(time) / real(output));
  runs_.push_back(time);
  if (runs_.size() > remembered_runs) runs_.pop_front();
}

void Throughput::learn_first_token(Tokens prompt, Duration time) {
  slowest_seconds_a_prompt_token_ =
      std::max(slowest_seconds_a_prompt_token_, to_seconds(time) / real(prompt));
  ++first_tokens_;
}

std::optional<double> Throughput::prefill_seconds(Tokens prompt) const {
  if (!seconds_a_prompt_token_) return std::nullopt;
  return *seconds_a_prompt_token_ * real(prompt);
}

double Throughput::most_seconds_for(Tokens prompt, Tokens output) const {
  const double untimed = first_tokens_ < enough_first_tokens
                             ? slow_seconds_a_prompt_token
                             : slowest_seconds_a_prompt_token_ * bytes_a_token;
  return slowdown *
         (seconds_a_prompt_token_.value_or(untimed) * real(prompt) +
          seconds_an_output_token_.value_or(slow_seconds_an_output_token) * real(output));
}

Duration Throughput::shortest_run() const {
  return runs_.size() < remembered_runs ? Duration{} : std::ranges::min(runs_);
}

}  // namespace oomless::admission
