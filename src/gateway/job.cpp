#include "gateway/job.h"

#include <algorithm>

#include "gateway/counting.h"
#include "gateway/old_ollama.h"
#include "gateway/ollama_guard.h"
#include "gateway/relay.h"
#include "gateway/turn.h"

namespace oomless::gateway {
namespace {

using admission::Demand;
using admission::Growth;
using engine::Kind;
using engine::openai::Api;
using engine::openai::Request;
using net::Task;

/// An output up to this long is reserved in full: too little would be saved.
constexpr Tokens short_output{256};

/// A first try gets twice what this share of recent answers took.
constexpr double trial_share = 0.99;

}  // namespace

Task<Granted<>> Job::run(const admission::Standing& standing) {
  Granted<> step = check_output_cap(backend_.terms, request_.limit_field, request_.limit);
  if (step && backend_.kind == Kind::ollama)
    step = check_options(gateway_.options, backend_, request_);
  if (!step) co_return step;
  const Granted<std::vector<PromptSize>> sizes =
      co_await size_prompts(backend_, exchange_, request_);
  step = sizes ? set_price(*sizes) : Refused(sizes.error());
  if (!step) co_return step;

  Demand demand = price_.demand;
  if (trial_) demand.need = demand.prompt + *trial_;
  ticket_.emplace(join_queue(backend_, exchange_, demand, standing));
  step = co_await wait_for_turn(gateway_, backend_, exchange_, *ticket_);
  if (step && backend_.kind == Kind::ollama)
    step =
        co_await check_fit(gateway_.options, backend_, exchange_, request_, *sizes, price_.limit);
  if (!step) co_return step;

  answer_.emplace(exchange_, &*ticket_, form_);
  if (trial_) {
    step = co_await run_on_trial();
  } else if (demand.growth == Growth::leased && ticket_->placement().reserved < demand.need) {
    step = co_await run_in_leases();
  } else {
    step = co_await carry(edited(request_, price_.limit), /*may_go_on=*/false);
  }
  co_return step ? finish() : step;
}

Granted<> Job::set_price(std::span<const PromptSize> sizes) {
  is_counted_ = sizes.front().is == PromptSize::Is::exact;
  if (is_counted_) {
    Tokens& prompt = exchange_.record().prompt.emplace();
    for (const PromptSize& size : sizes) prompt += size.tokens;
  }
  price_ = TRY(price(backend_.terms, request_, sizes));
  const Api api = request_.api;
  form_.api = api;
  Demand& demand = price_.demand;
  if (backend_.kind == Kind::llama_cpp || gateway_.backends.size() > 1)
    demand.probably_cached |= backend_.has_seen(request_.opening, /*remember=*/true);
  if (backend_.kind == Kind::llama_cpp) {
    // llama-server notices that a client has left only when it has something to send. So it is
    // asked for a stream wherever one can be put together, and for progress while it reads.
    form_.assemble = (api == Api::chat || api == Api::completion) && !request_.stream &&
                     !request_.needs_whole_reply;
    form_.drop_progress = !request_.wants_progress;
    demand.reports_first_token = is_counted_ && (request_.stream || form_.assemble);
  }
  demand.reports_each_token = (request_.stream || form_.assemble) && !request_.has_tools;
  choose_growth();
  return {};
}

void Job::choose_growth() {
  Demand& demand = price_.demand;
  const Terms& terms = backend_.terms;
  const Tokens most = demand.need - demand.prompt;
  const bool has_known_length = request_.ignores_end && request_.limit <= most && request_.limit;
  if (!is_single_ || most <= short_output || has_known_length) return;
  if (terms.growth == Growth::evictable) demand.growth = Growth::evictable;
  if (terms.growth != Growth::leased || request_.media > 0 || request_.needs_whole_reply) return;

  const bool is_text = request_.api == Api::chat || (request_.api == Api::completion &&
                                                     json::is_string(request_.prompts.front()));
  if (is_text && !request_.has_tools && !request_.has_hidden_state) {
    demand.growth = Growth::leased;
  } else if (const admission::OutputLengths& outputs = backend_.scheduler.outputs();
             form_.assemble && outputs.has_learned()) {
    const Tokens trial = std::max(outputs.remaining({}, trial_share) * 2, short_output);
    if (trial < most / 2) trial_ = trial;
  }
}

std::optional<std::string> Job::edited(const Request& request, std::optional<Tokens> limit) const {
  std::vector<json::Edit> edits;
  if (limit) write_limit(request, *limit, edits);
  if (const auto slot = ticket_->placement().slot)
    edits.push_back({"id_slot", std::to_string(*slot)});
  if (form_.assemble) {
    edits.push_back({"stream", "true"});
    edits.push_back({"stream_options", R"({"include_usage":true})"});
  }
  if (price_.demand.reports_first_token && request.api != Api::messages)
    edits.push_back({"return_progress", "true"});
  if (backend_.kind == Kind::ollama && is_ollamas(request.api))
    engine::ollama::forbid_truncation(request, edits);
  if (edits.empty()) return std::nullopt;
  return json::edited(request.body, edits);
}

Task<Granted<>> Job::carry(std::optional<std::string> body, bool may_go_on) {
  Errand errand{target_, std::move(body), may_go_on};
  co_return co_await relay(gateway_, backend_, exchange_, errand, *answer_);
}

Task<Granted<>> Job::renew(const Demand& rest, Tokens cells) {
  ticket_->renew(rest, cells, Clock::now());
  if (ticket_->status() == admission::Status::waiting) {
    ++exchange_.record().pauses;
    exchange_.keep_alive(/*at_once=*/true);
  }
  co_return co_await wait_for_turn(gateway_, backend_, exchange_, *ticket_);
}

Task<Granted<>> Job::run_on_trial() {
  Granted<> step = co_await carry(edited(request_, trial_), /*may_go_on=*/true);
  // The engine may fail to parse a call that was cut short.
  const bool was_cut = step ? answer_->output() >= *trial_
                            : step.error().code == "engine_error" && step.error().status == 500;
  if (!was_cut) co_return step;
  Demand whole = price_.demand;
  whole.probably_cached = true;
  step = co_await renew(whole, whole.prompt + *trial_);
  if (!step) co_return step;
  answer_.emplace(exchange_, &*ticket_, form_);
  co_return co_await carry(edited(request_, price_.limit), /*may_go_on=*/false);
}

Task<Granted<>> Job::run_in_leases() {
  answer_->splice(request_);
  engine::openai::Splicer& splicer = *answer_->splicer();
  const Tokens most = price_.demand.need - price_.demand.prompt;
  Demand rest = price_.demand;
  std::string body;
  for (Request request = request_;;) {
    const Tokens lease = ticket_->placement().reserved - rest.prompt;
    Granted<> step = co_await carry(edited(request, lease), /*may_go_on=*/true);
    if (!step || !splicer.was_cut() || answer_->output() < lease || splicer.usage().output >= most)
      co_return step;

    // Text does not always come back as the same tokens, so it is counted again.
    const Tokens cells = rest.prompt + lease;
    body = splicer.continued_body();
    const Result<Request> continued = read_request(request_.api, body, backend_.kind);
    if (!continued) co_return upstream_failed("sent text that cannot be continued");
    request = *continued;
    const Granted<std::vector<PromptSize>> sizes =
        co_await size_prompts(backend_, exchange_, request);
    if (!sizes)
      co_return sizes.error().status == client_left_status
          ? Refused(sizes.error())
          : upstream_failed("could not continue it");
    rest.prompt = sizes->front().tokens;
    if (rest.prompt >= backend_.terms.window) co_return Granted<>();
    rest.written = splicer.usage().output;
    rest.need = std::min(rest.prompt + (most - rest.written), backend_.terms.window);
    rest.probably_cached = true;
    splicer.go_on();
    step = co_await renew(rest, cells);
    if (!step) co_return step;
  }
}

Granted<> Job::finish() {
  Record& record = exchange_.record();
  std::optional<Tokens> cells;
  if (const auto& usage = answer_->usage(); usage && usage->prompt > Tokens{} && is_single_) {
    cells = usage->prompt + usage->output;
    record.prompt = usage->prompt;
  }
  record.output = answer_->output();
  if (const engine::openai::Splicer* splicer = answer_->splicer()) {
    record.prompt = splicer->usage().prompt;
    record.output = splicer->usage().output;
  }
  ticket_->note_output(answer_->output());
  ticket_->note_finished(cells, Clock::now());
  return answer_->conclude();
}

}  // namespace oomless::gateway
