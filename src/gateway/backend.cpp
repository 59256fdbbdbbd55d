#include "gateway/backend.h"

#include <algorithm>

namespace oomless::gateway {

bool Backend::has_seen(std::string_view opening, bool remember) {
  constexpr std::size_t remembered_openings = 1024;
  if (opening.empty()) return false;
  const std::size_t hash = std::hash<std::string_view>()(opening);
  const auto found = std::find(openings.rbegin(), openings.rend(), hash);
  const bool seen = found != openings.rend();
  if (!remember) return seen;
  if (seen) openings.erase(std::next(found).base());
  openings.push_back(hash);
  if (openings.size() > remembered_openings) openings.pop_front();
  return seen;
}

bool Backend::is_failing() const {
  constexpr std::uint32_t telling_failures = 3;
  constexpr Duration remembered_for = std::chrono::seconds(5);
  return failures >= telling_failures && Clock::now() - last_failure < remembered_for;
}

double Backend::share_of_pool(Tokens tokens) const {
  return share_of(tokens, scheduler.ledger().capacity().pool);
}

}  // namespace oomless::gateway
