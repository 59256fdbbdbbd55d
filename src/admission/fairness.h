#pragma once

#include <cstdint>
#include <map>

#include "base/units.h"

namespace oomless::admission {

/// The tokens that each tenant has been served, as in the virtual token counter of Sheng et al.
/// Only tenants with a request here are kept, so time away earns no credit.
class Fairness {
 public:
  struct Account {
    Tokens served;
    std::uint64_t requests = 0;
  };

  /// The account lasts until each `join` has had its `leave`.
  [[nodiscard]] Account& join(std::uint64_t tenant);
  void leave(std::uint64_t tenant);

  /// For a request that has been admitted.
  void charge_admission(Account& account, Tokens prompt);
  static void charge_output(Account& account, Tokens output);

 private:
  std::map<std::uint64_t, Account> accounts_;
  Tokens virtual_time_;  ///< The counter of the last tenant admitted. A new tenant starts there.
};

}  // namespace oomless::admission
