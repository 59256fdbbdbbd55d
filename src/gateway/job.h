#pragma once

#include <optional>
#include <string_view>

#include "gateway/answer.h"
#include "gateway/gateway.h"
#include "gateway/pricing.h"

namespace oomless::gateway {

/// A request that can be priced, on one engine: from its count to its last token.
///
/// One that may write far more than it is likely to gets less than its whole need, and the engine
/// is told to stop there. It is then continued from its text. A whole reply that cannot be
/// continued is begun again, since its client has seen none of it.
class Job {
 public:
  Job(Gateway& gateway, Backend& backend, Exchange& exchange,
      const engine::openai::Request& request, std::string_view target)
      : gateway_(gateway),
        backend_(backend),
        exchange_(exchange),
        request_(request),
        target_(target) {}

  net::Task<Granted<>> run(const admission::Standing& standing);

 private:
  [[nodiscard]] Granted<> set_price(std::span<const PromptSize> sizes);
  void choose_growth();
  [[nodiscard]] std::optional<std::string> edited(const engine::openai::Request& request,
                                                  std::optional<Tokens> limit) const;
  net::Task<Granted<>> carry(std::optional<std::string> body, bool may_go_on);
  net::Task<Granted<>> run_on_trial();
  net::Task<Granted<>> run_in_leases();
  net::Task<Granted<>> renew(const admission::Demand& rest, Tokens cells);
  [[nodiscard]] Granted<> finish();

  Gateway& gateway_;
  Backend& backend_;
  Exchange& exchange_;
  const engine::openai::Request& request_;
  std::string_view target_;
  Price price_;
  bool is_counted_ = false;
  bool is_single_ = request_.choices == 1 && request_.prompts.size() <= 1;
  std::optional<Tokens> trial_;  ///< The output of a first try, where it can be begun again.
  Answer::Form form_;
  std::optional<admission::Ticket> ticket_;
  std::optional<Answer> answer_;
};

}  // namespace oomless::gateway
