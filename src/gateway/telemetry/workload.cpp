#include "gateway/telemetry/workload.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include <fmt/core.h>

namespace oomless::gateway {
namespace {

using Sample = WorkloadSampler::Sample;

constexpr std::size_t max_samples = 10000;
constexpr std::uint64_t tokens_in_a_block = 512;

/// The values at each hundredth, from the least to the most.
std::string distribution(const std::deque<Sample>& samples, std::uint64_t Sample::*field) {
  if (samples.empty()) return "null";
  std::vector<std::uint64_t> values;
  double sum = 0;
  for (const Sample& sample : samples)
    sum += static_cast<double>(values.emplace_back(sample.*field));
  std::ranges::sort(values);
  std::string text =
      fmt::format(R"({{"mean":{:.1f},"percentiles":[)", sum / static_cast<double>(values.size()));
  for (std::size_t i = 0; i <= 100; ++i)
    text += fmt::format("{}{}", i == 0 ? "" : ",", values[(i * (values.size() - 1) + 50) / 100]);
  return text + "]}";
}

}  // namespace

void WorkloadSampler::add(const Sample& sample) {
  if (samples_.size() == max_samples) samples_.pop_front();
  samples_.push_back(sample);
}

std::string WorkloadSampler::profile() const {
  Duration span{};
  if (!samples_.empty()) {
    const auto [first, last] = std::ranges::minmax(samples_, {}, &Sample::arrival);
    span = last.arrival - first.arrival;
  }
  return fmt::format(
      R"({{"schema":"oomless.workload/1","requests":{},"span_s":{:.3f},"prompt_tokens":{},"output_tokens":{},"concurrency":{}}})"
      "\n",
      samples_.size(), to_seconds(span), distribution(samples_, &Sample::prompt),
      distribution(samples_, &Sample::output), distribution(samples_, &Sample::concurrency));
}

std::string WorkloadSampler::trace() const {
  std::vector<Sample> ordered(samples_.begin(), samples_.end());
  std::ranges::stable_sort(ordered, {}, &Sample::arrival);
  std::string text;
  std::uint64_t block = 0;
  for (const Sample& sample : ordered) {
    text += fmt::format(R"({{"timestamp":{},"input_length":{},"output_length":{},"hash_ids":[)",
                        (sample.arrival - ordered.front().arrival) / std::chrono::milliseconds(1),
                        sample.prompt, sample.output);
    for (std::uint64_t at = 0; at < sample.prompt; at += tokens_in_a_block)
      text += fmt::format("{}{}", at == 0 ? "" : ",", block++);
    text += "]}\n";
  }
  return text;
}

}  // namespace oomless::gateway
