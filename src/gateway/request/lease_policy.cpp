#include "gateway/request/lease_policy.h"

#include <algorithm>

#include "protocol/splice/stream_format.h"

namespace oomless::gateway {
namespace {

using protocol::Resumable;

/// A first lease that is dear to outgrow is twice what this share of recent answers took.
constexpr double most_answers = 0.99;
constexpr Tokens least_to_repeat{256};
constexpr Tokens least_to_risk{1024};

}  // namespace

std::optional<Continuation> LeasePolicy::best() const {
  if (can_resume && resumes_exactly) return Continuation::resume;
  if (can_restart) return Continuation::restart;
  if (can_replay) return Continuation::replay;
  return can_resume ? std::optional(Continuation::resume) : std::nullopt;
}

void LeasePolicy::size_first_lease(admission::Demand& demand,
                                   const admission::OutputLengths& outputs, Tokens pool) const {
  if (best() == Continuation::resume) return;
  demand.may_fail_if_cut = !can_resume && !can_restart;
  const Tokens wanted = std::max(outputs.remaining({}, most_answers) * 2,
                                 demand.may_fail_if_cut ? least_to_risk : Tokens{});
  demand.least_lease = std::max(std::min(wanted, pool / 2 - demand.prompt), least_to_repeat);
}

LeasePolicy lease_policy(const engine::Resumption& engine, const protocol::Request& request,
                         bool is_assembled) {
  const protocol::StreamFormat* format = request.endpoint->stream_format;
  if (format == nullptr || request.may_omit_usage) return {};
  const bool can_be_prefilled =
      !request.has_prefill && (engine.of_chats || !format->uses_chat_template);
  const Resumable resumable = can_be_prefilled && (engine.of_grammars || !request.has_grammar)
                                  ? std::min(request.resumable, engine.at_best)
                                  : Resumable::never;
  const bool is_exact = resumable == Resumable::exactly;
  if (!request.stream)
    return {
        .can_resume = is_assembled && is_exact, .can_restart = true, .resumes_exactly = is_exact};
  // A replay can fail. Free text is often long, so it is not leased on that chance alone.
  if (!can_be_prefilled) return {};
  return {.can_resume = resumable != Resumable::never,
          .can_replay = request.is_repeatable || engine.has_seed || takes_seed(engine, request),
          .resumes_exactly = is_exact};
}

bool takes_seed(const engine::Resumption& engine, const protocol::Request& request) {
  return !request.is_repeatable && !engine.has_seed && request.endpoint->takes_extensions;
}

}  // namespace oomless::gateway
