#include "admission/fairness.h"

namespace oomless::admission {

Fairness::Account& Fairness::join(std::uint64_t tenant) {
  Account& account = accounts_.try_emplace(tenant, Account{virtual_time_}).first->second;
  ++account.requests;
  return account;
}

void Fairness::leave(std::uint64_t tenant) {
  const auto account = accounts_.find(tenant);
  if (--account->second.requests == 0) accounts_.erase(account);
}

void Fairness::charge_admission(Account& account, Tokens prompt) {
  virtual_time_ = account.served;
  account.served += prompt;
}

void Fairness::charge_output(Account& account, Tokens output) {
  constexpr std::uint64_t prompt_tokens_for_each = 2;  // Writing costs more than reading.
  account.served += output * prompt_tokens_for_each;
}

}  // namespace oomless::admission
