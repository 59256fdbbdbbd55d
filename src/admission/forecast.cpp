#include "admission/forecast.h"

#include <algorithm>
#include <functional>

namespace oomless::admission {
namespace {

constexpr std::size_t remembered_outputs = 1000;
constexpr std::size_t enough_outputs = 16;

/// Where nothing is known, an answer is taken to go on for this long, or half as long again.
constexpr Tokens usual_output{128};

}  // namespace

void OutputLengths::learn(Tokens output) {
  by_age_.push_back(output);
  by_size_.insert(std::ranges::upper_bound(by_size_, output), output);
  if (by_age_.size() <= remembered_outputs) return;
  by_size_.erase(std::ranges::lower_bound(by_size_, by_age_.front()));
  by_age_.pop_front();
}

bool OutputLengths::has_learned() const { return by_age_.size() >= enough_outputs; }

Tokens OutputLengths::remaining(Tokens written, double share) const {
  const auto longer = std::ranges::upper_bound(by_size_, written);
  const auto count = static_cast<double>(by_size_.end() - longer);
  if (!has_learned() || count < 1) return std::max(usual_output, written / 2);
  return longer[static_cast<std::ptrdiff_t>(share * (count - 1))] - written;
}

Tokens peak_of(std::vector<Forecast> forecasts) {
  std::ranges::sort(forecasts, std::greater<>(), &Forecast::remaining);
  Tokens held;
  Tokens peak;
  std::uint64_t count = 0;
  for (const Forecast& forecast :
       forecasts) {  // As each ends, those before it are all still there.
    held += forecast.held;
    peak = std::max(peak, held + forecast.remaining * ++count);
  }
  return peak;
}

}  // namespace oomless::admission
