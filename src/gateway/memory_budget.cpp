#include "gateway/memory_budget.h"

#include <utility>

namespace oomless::gateway {
namespace {

constexpr double share_to_hold = 0.95;
constexpr double share_to_resume = 0.90;

}  // namespace

Model& MemoryBudget::add(ModelOptions options) {
  Model& model = models_.emplace_back(std::move(options));
  for (Backend& backend : model.backends()) backends_.push_back(&backend);
  return model;
}

bool MemoryBudget::update(std::optional<Bytes> in_use, Instant now) {
  in_use_ = in_use;
  const bool is_short = in_use > scaled(limit_, is_short_ ? share_to_resume : share_to_hold);
  if (std::exchange(is_short_, is_short) == is_short) return false;
  for (Backend* backend : backends_) backend->scheduler.hold(is_short, now);
  return true;
}

}  // namespace oomless::gateway
