#include "gateway/request/handler.h"

#include "gateway/request/admission_wait.h"
#include "gateway/request/token_count.h"
#include "gateway/request/truncation.h"

namespace oomless::gateway {

using net::Task;

Task<HttpResult<>> RequestHandler::run() {
  const engine::TruncationGuard* guard = backend_.protocol().truncation_guard();
  HttpResult<> step = check_output_cap(backend_.limits, request_.limit_field, request_.limit);
  if (step && guard != nullptr) step = co_await check_reload(context_, *guard, request_);
  if (!step) co_return step;
  const HttpResult<std::vector<PromptSize>> sizes =
      co_await count_prompt_tokens(backend_, exchange_, request_);
  step = sizes ? set_cost(*sizes) : Rejection(sizes.error());
  if (!step) co_return step;

  ticket_.emplace(enqueue(context_, generation_->demand()));
  step = co_await wait_for_admission(context_, *ticket_);
  if (step && guard != nullptr)
    step = co_await prevent_truncation(context_, *guard, request_, *sizes, generation_->limit());
  if (!step) co_return step;

  step = co_await generation_->run(*ticket_);
  co_return step ? finish(sizes->front()) : step;
}

HttpResult<> RequestHandler::set_cost(std::span<const PromptSize> sizes) {
  const PromptSize::Is precision = sizes.front().is;
  if (precision == PromptSize::Is::exact) {
    Tokens& prompt = exchange_.record().prompt.emplace();
    for (const PromptSize& size : sizes) prompt += size.tokens;
  }
  const TokenCost cost = TRY(token_cost(backend_.limits, request_, sizes));
  generation_.emplace(context_, request_, cost, precision != PromptSize::Is::at_most);
  return {};
}

HttpResult<> RequestHandler::finish(const PromptSize& counted) {
  ResponseWriter& response = generation_->response();
  RequestRecord& record = exchange_.record();
  std::optional<Tokens> cells;
  if (const auto& usage = response.usage();
      usage && usage->prompt > Tokens{} && request_.is_single()) {
    cells = usage->prompt + usage->output;
    record.prompt = usage->prompt;
  }
  record.output = response.output();
  if (const protocol::Splicer* splicer = response.splicer()) {
    record.prompt = splicer->usage().prompt;
    record.output = splicer->usage().output;
  }
  if (cells) note_prompt_size(backend_, counted, *record.prompt);
  ticket_->note_output(response.output());
  ticket_->note_finished(cells, Clock::now());
  return response.finish();
}

}  // namespace oomless::gateway
