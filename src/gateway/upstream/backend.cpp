#include "gateway/upstream/backend.h"

#include <algorithm>

#include "engine/registry.h"
#include "gateway/http/exchange.h"

namespace oomless::gateway {

bool RecentPrefixes::contains(std::string_view prefix) const {
  return !prefix.empty() && std::find(hashes_.rbegin(), hashes_.rend(),
                                      std::hash<std::string_view>()(prefix)) != hashes_.rend();
}

bool RecentPrefixes::insert(std::string_view prefix) {
  constexpr std::size_t max_prefixes = 1024;
  if (prefix.empty()) return false;
  const std::size_t hash = std::hash<std::string_view>()(prefix);
  const auto found = std::find(hashes_.rbegin(), hashes_.rend(), hash);
  const bool was_there = found != hashes_.rend();
  if (was_there) hashes_.erase(std::next(found).base());
  hashes_.push_back(hash);
  if (hashes_.size() > max_prefixes) hashes_.pop_front();
  return was_there;
}

Backend::Backend(const ModelOptions& options, const net::Url& url)
    : upstream(url, options.upstream_key),
      scheduler(options.limits.queue),
      engine(options.engine != nullptr ? options.engine : &engine::generic_engine()),
      is_new(options.is_wrapped()) {}

bool Backend::is_failing() const {
  constexpr std::uint32_t failure_threshold = 3;
  constexpr Duration remembered_for = std::chrono::seconds(5);
  return failures >= failure_threshold && Clock::now() - last_failure < remembered_for;
}

double Backend::share_of_pool(Tokens tokens) const {
  return share_of(tokens, scheduler.ledger().capacity().pool);
}

void Backend::abandon_requests() {
  for (Exchange* exchange : in_flight) exchange->abandon();
}

}  // namespace oomless::gateway
