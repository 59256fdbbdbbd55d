#include "base/error.h"

#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace oomless {

std::string system_message(int error_number) {
  return std::generic_category().message(error_number);
}

void abort_on_bug(const char* invariant) {
  fmt::print(stderr, "oomless: internal error, please report it. Expected: {}\n", invariant);
  std::abort();
}

}  // namespace oomless
