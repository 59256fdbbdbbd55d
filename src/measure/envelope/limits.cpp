#include <algorithm>
#include <set>

#include "base/quantity.h"
#include "engine/protocol.h"
#include "engine/registry.h"
#include "measure/envelope/envelope.h"

namespace oomless::envelope {
namespace {

/// What the engine really held: an answer may have ended before its limit.
Tokens reached(const Cell& cell) {
  if (cell.is_scenario()) return std::min(cell.context(), cell.held_tokens);
  return cell.prompt_tokens +
         std::min(cell.output_tokens, cell.output_tokens_mean.value_or(cell.output_tokens));
}

bool admits(const Limits& limits, const Cell& cell) {
  const Tokens total = cell.is_scenario() ? cell.held_tokens : cell.context() * cell.concurrency;
  return cell.context() <= limits.max_context && cell.concurrency <= limits.max_sequences &&
         total <= limits.kv_tokens;
}

Limits widened(Limits limits, const Cell& cell) {
  limits.max_context = std::max(limits.max_context, reached(cell));
  limits.kv_tokens = std::max({limits.kv_tokens, cell.held_tokens, limits.max_context});
  limits.max_sequences = std::max(limits.max_sequences, cell.concurrency);
  return limits;
}

std::vector<const Cell*> loads_of(const Envelope& envelope) {
  std::vector<const Cell*> loads;
  for (const Cell& cell : envelope.cells) loads.push_back(&cell);
  // A second replica's harm is not the first one's limit.
  for (const Cell& cell : envelope.scenarios) {
    if (cell.kind != "overlap") loads.push_back(&cell);
  }
  return loads;
}

}  // namespace

std::optional<Limits> approved_limits(const Envelope& envelope) {
  std::vector<const Cell*> loads = loads_of(envelope);
  // The length of one request comes first, and then how many run at once.
  std::ranges::stable_sort(
      loads, {}, [](const Cell* cell) { return std::pair(cell->concurrency, cell->context()); });
  Limits limits;
  for (const Cell* cell : loads) {
    if (cell->status != Status::approved || cell->completed == 0 || cell->kind == "overload")
      continue;
    const Limits wider = widened(limits, *cell);
    if (std::ranges::none_of(
            loads, [&](const Cell* other) { return other->went_wrong() && admits(wider, *other); }))
      limits = wider;
  }
  if (limits.max_context == Tokens{}) return std::nullopt;
  // An engine that truncates can write on past its context, so an approved load may exceed it.
  limits.max_context =
      std::min(limits.max_context, envelope.setup.max_context.value_or(Tokens::max()));
  const Result<const engine::Engine*> measured = engine::find_engine(envelope.setup.engine);
  if (measured && (*measured)->protocol().truncation_guard() != nullptr)
    limits.kv_tokens = std::min(limits.kv_tokens, limits.max_context * limits.max_sequences);
  limits.max_sequences =
      std::min(limits.max_sequences, envelope.setup.max_sequences.value_or(limits.max_sequences));
  return limits;
}

std::vector<std::string> describe_beyond(const Envelope& envelope) {
  std::vector<const Cell*> loads = loads_of(envelope);
  std::ranges::stable_sort(loads, {},
                           [](const Cell* cell) { return cell->context() * cell->concurrency; });
  std::vector<std::string> sentences;
  std::set<std::string> reasons;
  for (const Cell* cell : loads) {
    if (!cell->went_wrong() ||
        !reasons.insert(cell->reason.substr(0, cell->reason.find(':'))).second)
      continue;
    sentences.push_back(fmt::format("At {}, {}.", label_of(*cell), cell->reason));
  }
  if (sentences.empty() && !loads.empty())
    sentences.emplace_back(
        "Nothing went wrong in any load that was tried, so larger ones are not known.");
  return sentences;
}

std::string label_of(const Cell& cell) {
  if (cell.is_scenario()) return "the " + cell.kind + " load";
  return fmt::format("{} x ({} + {})", cell.concurrency, format_count(cell.prompt_tokens.value),
                     format_count(cell.output_tokens.value));
}

}  // namespace oomless::envelope
