#include "cli/verb.h"

#include <cstdio>

#include "base/text.h"

namespace oomless::cli {

Result<std::uint32_t> as_count(std::string_view value) {
  const auto count = parse_number<std::int32_t>(value);
  if (count >= 0) return static_cast<std::uint32_t>(*count);
  return fail("{} is not a whole number from 0 to 2147483647", in_quotes(value));
}

Result<std::uint32_t> as_positive_count(std::string_view value) {
  const std::uint32_t count = TRY(as_count(value));
  if (count == 0) return fail("it must be at least 1");
  return count;
}

Result<Tokens> as_tokens(std::string_view value) { return Tokens{TRY(as_positive_count(value))}; }

void complain(std::string_view message) {
  std::fputs(fmt::format("oomless: {}\n", message).c_str(), stderr);
}

}  // namespace oomless::cli
