// How long an engine may stay silent, given the work that it has been sent.

#include <algorithm>

#include "admission/scheduler.h"

namespace oomless::admission {
namespace {

/// An engine reads a long prompt in steps. One step may take as long as so many tokens may, or
/// `least_step_seconds` if that is longer.
constexpr Tokens step_tokens{4096};
constexpr double least_step_seconds = 600;

/// A request is given up after an hour of silence, and a hang must be seen before then.
constexpr Duration longest_silence = std::chrono::minutes(59);

}  // namespace

bool Scheduler::is_stalled(Instant now, Duration timeout, std::optional<Instant> last_step) const {
  const Instant last_sign = std::max(last_progress_, last_step.value_or(last_progress_));
  if (now - last_sign < timeout) return false;
  Tokens unread;
  for (const auto& [id, request] : requests_) {
    if (request.status == Status::admitted && request.progress != Progress::decoding)
      unread += request.demand.prompt;
  }
  const double step_seconds =
      std::min(throughput_.most_seconds_for(unread, {}),
               std::max(throughput_.most_seconds_for(step_tokens, {}), least_step_seconds));
  return std::ranges::any_of(requests_, [&](const auto& entry) {
    const Request& request = entry.second;
    const Duration silence = now - std::max(last_sign, request.admitted_at);
    const Tokens unseen = request.demand.reports_each_token ? Tokens{} : request.most();
    const double allowed = last_step ? step_seconds : throughput_.most_seconds_for(unread, unseen);
    return request.status == Status::admitted && (to_seconds(silence - timeout) > allowed ||
                                                  silence > std::max(timeout, longest_silence));
  });
}

}  // namespace oomless::admission
