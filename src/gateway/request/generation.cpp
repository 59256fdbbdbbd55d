#include "gateway/request/generation.h"

#include <algorithm>
#include <random>

#include "gateway/request/admission_wait.h"
#include "gateway/request/token_count.h"
#include "gateway/upstream/upstream_request.h"

namespace oomless::gateway {
namespace {

using admission::Growth;
using net::Task;

/// An output up to this long is reserved in full: too little would be saved.
constexpr Tokens short_output{256};

/// The next lease is this many times the output that was written in vain. All that is written twice
/// then stays below the answer's own length and a third.
constexpr std::uint64_t lease_growth = 4;

std::uint32_t random_seed() {
  static std::minstd_rand seeds{std::random_device()()};
  return static_cast<std::uint32_t>(seeds());
}

bool is_refusal(const HttpResult<>& result) {
  return !result && result.error().code == "engine_error" && result.error().status == 400;
}

}  // namespace

Generation::Generation(const RequestContext& context, const protocol::Request& request,
                       const TokenCost& cost, bool is_counted)
    : context_(context), request_(request), cost_(cost), mode_{.endpoint = request.endpoint} {
  Backend& backend = context.backend;
  const engine::ProtocolTraits& traits = backend.traits();
  admission::Demand& demand = cost_.demand;
  if (traits.pins_slots || context.model.backends().size() > 1)
    demand.probably_cached |= backend.prefixes.insert(request.prefix) || request.has_earlier_turns;
  demand.is_later_turn = request.has_earlier_turns;
  if (traits.notices_disconnect_late) {
    mode_.assemble = protocol::openai::can_assemble(request);
    mode_.tracks_tail = mode_.assemble && protocol::openai::may_hold_back_tail(request);
    mode_.drop_progress = !request.wants_progress;
    demand.reports_first_token = is_counted && (request.stream || mode_.assemble);
  }
  demand.reports_each_token = (request.stream || mode_.assemble) && !request.has_tools;
  choose_growth();
  if ((policy_.best() || mode_.tracks_tail) && takes_seed(backend.limits.resumption, request))
    seed_ = random_seed();
}

void Generation::choose_growth() {
  const EffectiveLimits& limits = context_.backend.limits;
  admission::Demand& demand = cost_.demand;
  const Tokens most = demand.need - demand.prompt;
  const bool has_known_length = request_.ignores_eos && request_.limit <= most && request_.limit &&
                                !request_.fields.sets_any("stop stop_sequences");
  if (!request_.is_single() || most <= short_output || has_known_length) return;
  if (limits.growth == Growth::evictable) demand.growth = Growth::evictable;
  if (limits.growth != Growth::leased) return;

  policy_ = lease_policy(limits.resumption, request_, mode_.assemble);
  if (!policy_.best()) return;
  demand.growth = Growth::leased;
  policy_.size_first_lease(demand, context_.backend.scheduler.outputs(), limits.capacity.pool);
}

bool Generation::is_last_lease() const {
  return cost_.demand.growth != Growth::leased ||
         ticket_->placement().reserved >= cost_.demand.need;
}

// It is no coroutine, since each `co_await` takes room in a frame that lasts as long as the stream.
Task<HttpResult<>> Generation::run(admission::Ticket& ticket) {
  ticket_ = &ticket;
  mode_.holds_whole = !is_last_lease() && !request_.stream;
  response_.emplace(context_.exchange, ticket_, mode_);
  if (is_last_lease() && !mode_.tracks_tail) return send(/*may_go_on=*/false);
  if (!is_last_lease() && policy_.best() != Continuation::restart)
    response_->splice(request_, context_.backend.protocol().splice_extension());
  first_cost_ = std::make_unique<TokenCost>(cost_);
  return run_until_complete();
}

Task<HttpResult<>> Generation::run_until_complete() {
  for (;;) {
    const Tokens cells = ticket_->placement().reserved;
    const Tokens lease = cells - cost_.demand.prompt;
    const bool is_last = is_last_lease();
    protocol::Splicer* splicer = response_->splicer();
    if (splicer != nullptr && is_last) splicer->note_last_stream();
    HttpResult<> result = co_await send(/*may_go_on=*/true);

    bool goes_on = true;
    if (response_->has_diverged()) {
      policy_.can_replay = false;
    } else if (resumed_ && is_refusal(result)) {
      policy_.can_resume = false;
    } else if (!is_last && was_cut(result, lease)) {
      if (splicer != nullptr) splicer->note_cut({cost_.demand.prompt, lease});
    } else if (result && response_->has_held_back_tail()) {
      // Only a whole reply has those tokens.
      policy_ = {.can_restart = true};
      mode_.assemble = mode_.tracks_tail = false;
    } else {
      goes_on = false;
    }
    if (!goes_on) co_return result;

    if (policy_.best() == Continuation::resume) {
      const HttpResult<> prepared = co_await resume(lease);
      // With no room left in the window, the answer ends as its last stream did.
      if (!prepared && prepared.error().code == protocol::context_length_exceeded) co_return result;
      if (!prepared && prepared.error().code != "engine_error") co_return prepared;
      policy_.can_resume = prepared.has_value();
    }
    const std::optional<Continuation> next = policy_.best();
    if (!next) co_return cannot_continue();
    if (next != Continuation::resume)
      start_over(*next, splicer != nullptr ? std::max(lease, splicer->usage().output) : lease);
    result = co_await renew(cells);
    if (!result) co_return result;
  }
}

bool Generation::was_cut(const HttpResult<>& result, Tokens lease) const {
  if (!result) {
    return result.error().code == "engine_error" &&
           context_.backend.protocol().says_unparsable(result.error().message);
  }
  const protocol::Splicer* splicer = response_->splicer();
  return response_->output() >= lease && (splicer == nullptr || !splicer->says_complete());
}

Task<HttpResult<>> Generation::send(bool may_go_on) {
  const admission::Placement& placement = ticket_->placement();
  const engine::Rewrite changes{
      .limit = is_last_lease() ? cost_.limit : placement.reserved - cost_.demand.prompt,
      .slot = placement.slot,
      .seed = resumed_ || !may_go_on ? std::nullopt : seed_,
      .stream = mode_.assemble,
      .progress = cost_.demand.reports_first_token,
      .usage_so_far = mode_.tracks_tail};
  UpstreamRequest upstream{
      context_.backend.protocol().rewrite(resumed_ ? resumed_->request : request_, changes),
      may_go_on};
  if (resumed_ && !upstream.body) upstream.body = resumed_->body;
  co_return co_await send_upstream(context_, upstream, *response_);
}

Task<HttpResult<>> Generation::renew(Tokens cells) {
  cost_.demand.probably_cached = cost_.demand.is_later_turn = true;
  ticket_->renew(cost_.demand, cells, Clock::now());
  if (ticket_->status() == admission::Status::waiting) {
    ++context_.exchange.record().pauses;
    context_.exchange.keep_alive(/*at_once=*/true);
  }
  co_return co_await wait_for_admission(context_, *ticket_);
}

void Generation::start_over(Continuation how, Tokens wasted) {
  resumed_.reset();
  cost_ = *first_cost_;
  cost_.demand.least_lease = wasted * lease_growth;
  if (how == Continuation::replay) {
    response_->splicer()->begin_replay();
    return;
  }
  cost_.demand.reports_first_token &= mode_.assemble;
  cost_.demand.reports_each_token &= mode_.assemble;
  mode_.holds_whole = true;
  response_.emplace(context_.exchange, ticket_, mode_);
}

Task<HttpResult<>> Generation::resume(Tokens lease) {
  const EffectiveLimits& limits = context_.backend.limits;
  protocol::Splicer& splicer = *response_->splicer();
  std::vector<json::Edit> edits = splicer.resuming_edits();
  HttpResult<> parsed = parse_resumed(edits);
  if (!parsed) co_return parsed;
  // Text does not always come back as the same tokens, so it is counted again.
  const HttpResult<std::vector<PromptSize>> sizes = co_await count_prompt_tokens(
      context_.backend, context_.exchange, resumed_->request, /*allows_close_bound=*/false);
  if (!sizes) co_return Rejection(sizes.error());

  const Tokens kept = splicer.tokens_kept(sizes->front().tokens);
  const Tokens limit =
      std::min(capped_limit(limits, request_), limits.window - splicer.usage().prompt);
  request_.endpoint->write_limit(request_, std::max(limit - kept, Tokens{1}), edits);
  parsed = parse_resumed(edits);
  if (!parsed) co_return parsed;
  const HttpResult<TokenCost> cost = token_cost(limits, resumed_->request, *sizes);
  if (!cost) co_return Rejection(cost.error());

  const Tokens gained = kept - cost_.demand.written;
  admission::Demand rest = first_cost_->demand;
  rest.prompt = cost->demand.prompt;
  rest.need = cost->demand.need;
  rest.written = kept;
  rest.least_lease = (splicer.has_new_text() ? lease - gained : lease) * lease_growth;
  cost_ = {.demand = rest, .limit = cost->limit};
  splicer.begin_resumed(kept);
  co_return HttpResult<>();
}

HttpResult<> Generation::parse_resumed(const std::vector<json::Edit>& edits) {
  resumed_ = std::make_unique<Resumed>();
  resumed_->body = request_.fields.edited(edits);
  Result<protocol::Request> request = parse_request(*request_.endpoint, resumed_->body,
                                                    context_.backend.protocol().request_rules());
  if (!request) return upstream_failed("sent text that cannot be continued");
  resumed_->request = std::move(*request);
  return {};
}

}  // namespace oomless::gateway
