#include "gateway/request/handler.h"

#include <algorithm>

#include "gateway/request/admission_wait.h"
#include "gateway/request/token_count.h"
#include "gateway/request/truncation.h"
#include "gateway/upstream/upstream_request.h"
#include "protocol/openai/api.h"

namespace oomless::gateway {
namespace {

using admission::Demand;
using admission::Growth;
using net::Task;
using protocol::Request;

/// An output up to this long is reserved in full: too little would be saved.
constexpr Tokens short_output{256};

/// A speculative try gets twice what this share of recent answers took.
constexpr double speculative_share = 0.99;

}  // namespace

Task<HttpResult<>> RequestHandler::run() {
  const engine::TruncationGuard* guard = backend_.protocol().truncation_guard();
  HttpResult<> step = check_output_cap(backend_.limits, request_.limit_field, request_.limit);
  if (step && guard != nullptr) step = co_await check_reload(context_, *guard, request_);
  if (!step) co_return step;
  const HttpResult<std::vector<PromptSize>> sizes =
      co_await count_prompt_tokens(backend_, exchange_, request_);
  step = sizes ? set_cost(*sizes) : Rejection(sizes.error());
  if (!step) co_return step;

  Demand demand = cost_.demand;
  if (speculative_limit_) demand.need = demand.prompt + *speculative_limit_;
  ticket_.emplace(enqueue(context_, demand));
  step = co_await wait_for_admission(context_, *ticket_);
  if (step && guard != nullptr)
    step = co_await prevent_truncation(context_, *guard, request_, *sizes, cost_.limit);
  if (!step) co_return step;

  response_.emplace(exchange_, &*ticket_, mode_);
  step = co_await generate(demand);
  co_return step ? finish() : step;
}

Task<HttpResult<>> RequestHandler::generate(const Demand& demand) {
  if (speculative_limit_) return run_speculatively();
  if (demand.growth == Growth::leased && ticket_->placement().reserved < demand.need)
    return run_in_leases();
  return send(request_, cost_.limit, /*may_go_on=*/false);
}

HttpResult<> RequestHandler::set_cost(std::span<const PromptSize> sizes) {
  counted_ = sizes.front();
  const bool is_counted = counted_.is != PromptSize::Is::at_most;
  if (counted_.is == PromptSize::Is::exact) {
    Tokens& prompt = exchange_.record().prompt.emplace();
    for (const PromptSize& size : sizes) prompt += size.tokens;
  }
  cost_ = TRY(token_cost(backend_.limits, request_, sizes));
  mode_.endpoint = request_.endpoint;
  Demand& demand = cost_.demand;
  const engine::ProtocolTraits& traits = backend_.traits();
  if (traits.pins_slots || context_.model.backends().size() > 1)
    demand.probably_cached |= backend_.prefixes.insert(request_.prefix);
  if (traits.notices_disconnect_late) {
    mode_.assemble = protocol::openai::can_assemble(request_);
    mode_.drop_progress = !request_.wants_progress;
    demand.reports_first_token = is_counted && (request_.stream || mode_.assemble);
  }
  demand.reports_each_token = (request_.stream || mode_.assemble) && !request_.has_tools;
  choose_growth();
  return {};
}

void RequestHandler::choose_growth() {
  Demand& demand = cost_.demand;
  const Growth growth = backend_.limits.growth;
  const Tokens most = demand.need - demand.prompt;
  const bool has_known_length = request_.ignores_eos && request_.limit <= most && request_.limit;
  if (!is_single_ || most <= short_output || has_known_length) return;
  if (growth == Growth::evictable) demand.growth = Growth::evictable;
  if (growth != Growth::leased || request_.media > 0 || request_.needs_whole_reply) return;

  if (protocol::openai::can_splice(request_)) {
    demand.growth = Growth::leased;
  } else if (const admission::OutputLengths& outputs = backend_.scheduler.outputs();
             mode_.assemble && outputs.has_learned()) {
    const Tokens limit = std::max(outputs.remaining({}, speculative_share) * 2, short_output);
    if (limit < most / 2) speculative_limit_ = limit;
  }
}

Task<HttpResult<>> RequestHandler::send(const Request& request, std::optional<Tokens> limit,
                                        bool may_go_on) {
  const engine::Rewrite changes{.limit = limit,
                                .slot = ticket_->placement().slot,
                                .stream = mode_.assemble,
                                .progress = cost_.demand.reports_first_token};
  UpstreamRequest upstream{backend_.protocol().rewrite(request, changes), may_go_on};
  co_return co_await send_upstream(context_, upstream, *response_);
}

Task<HttpResult<>> RequestHandler::renew(const Demand& rest, Tokens cells) {
  ticket_->renew(rest, cells, Clock::now());
  if (ticket_->status() == admission::Status::waiting) {
    ++exchange_.record().pauses;
    exchange_.keep_alive(/*at_once=*/true);
  }
  co_return co_await wait_for_admission(context_, *ticket_);
}

Task<HttpResult<>> RequestHandler::run_speculatively() {
  HttpResult<> step = co_await send(request_, speculative_limit_, /*may_go_on=*/true);
  // The engine may fail to parse a tool call that was cut short.
  const bool was_cut = step ? response_->output() >= *speculative_limit_
                            : step.error().code == "engine_error" && step.error().status == 500;
  if (!was_cut) co_return step;
  Demand whole = cost_.demand;
  whole.probably_cached = true;
  step = co_await renew(whole, whole.prompt + *speculative_limit_);
  if (!step) co_return step;
  response_.emplace(exchange_, &*ticket_, mode_);
  co_return co_await send(request_, cost_.limit, /*may_go_on=*/false);
}

Task<HttpResult<>> RequestHandler::run_in_leases() {
  protocol::openai::Splicer& splicer =
      response_->splice(request_, backend_.protocol().splice_extension());
  Tokens most = cost_.most_output;
  Demand rest = cost_.demand;
  std::string body;
  for (Request request = request_;;) {
    const Tokens lease = ticket_->placement().reserved - rest.prompt;
    HttpResult<> step = co_await send(request, lease, /*may_go_on=*/true);
    most = std::min(most, backend_.limits.window - splicer.usage().prompt);
    if (!step || !splicer.was_cut() || response_->output() < lease ||
        splicer.usage().output >= most)
      co_return step;

    // Text does not always come back as the same tokens, so it is counted again.
    const Tokens cells = rest.prompt + lease;
    body = splicer.continued_body();
    Result<Request> continued =
        parse_request(*request_.endpoint, body, backend_.protocol().request_rules());
    if (!continued) co_return upstream_failed("sent text that cannot be continued");
    request = std::move(*continued);
    const HttpResult<std::vector<PromptSize>> sizes =
        co_await count_prompt_tokens(backend_, exchange_, request);
    if (!sizes)
      co_return sizes.error().status == client_left_status
          ? Rejection(sizes.error())
          : upstream_failed("could not continue it");
    rest.prompt = sizes->front().tokens;
    if (rest.prompt >= backend_.limits.window) co_return HttpResult<>();
    rest.written = splicer.usage().output;
    rest.need = std::min(rest.prompt + (most - rest.written), backend_.limits.window);
    rest.probably_cached = true;
    splicer.next_stream();
    step = co_await renew(rest, cells);
    if (!step) co_return step;
  }
}

HttpResult<> RequestHandler::finish() {
  RequestRecord& record = exchange_.record();
  std::optional<Tokens> cells;
  if (const auto& usage = response_->usage(); usage && usage->prompt > Tokens{} && is_single_) {
    cells = usage->prompt + usage->output;
    record.prompt = usage->prompt;
  }
  record.output = response_->output();
  if (const protocol::openai::Splicer* splicer = response_->splicer()) {
    record.prompt = splicer->usage().prompt;
    record.output = splicer->usage().output;
  }
  if (cells) note_prompt_size(backend_, counted_, *record.prompt);
  ticket_->note_output(response_->output());
  ticket_->note_finished(cells, Clock::now());
  return response_->finish();
}

}  // namespace oomless::gateway
