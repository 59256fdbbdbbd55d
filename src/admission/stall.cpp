// How long an engine may stay silent, given the work that it has been sent.

#include <algorithm>

#include "admission/scheduler.h"

namespace oomless::admission {

bool Scheduler::is_stalled(Instant now, Duration timeout) const {
  if (now - last_progress_ < timeout) return false;
  Tokens unread;
  for (const auto& [id, request] : requests_) {
    if (request.status == Status::admitted && request.progress != Progress::decoding)
      unread += request.demand.prompt;
  }
  return std::ranges::any_of(requests_, [&](const auto& entry) {
    const Request& request = entry.second;
    const Duration silence = now - std::max(last_progress_, request.admitted_at);
    const Tokens unseen = request.demand.reports_each_token ? Tokens{} : request.most();
    return request.status == Status::admitted &&
           to_seconds(silence - timeout) > throughput_.most_seconds_for(unread, unseen);
  });
}

}  // namespace oomless::admission
