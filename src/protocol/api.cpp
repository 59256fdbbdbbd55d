#include "protocol/api.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "protocol/anthropic.h"
#include "protocol/ollama.h"
#include "protocol/openai/api.h"
#include "protocol/responses.h"

namespace oomless::protocol {

std::string Api::error_body(const ApiError& error) const {
  const std::string_view own = trim(error.upstream_body);
  return is_error(own) && !contains(own, "\n") ? std::string(own) : format_error(error);
}

std::span<const Api* const> all_apis() {
  // OpenAI's is the last, since it owns every path.
  static constexpr std::array all{&ollama::api, &anthropic::api, &responses::api, &openai::api};
  return all;
}

const Api& api_of(std::string_view path) {
  return **std::ranges::find_if(all_apis(), [&](const Api* api) { return api->owns_path(path); });
}

}  // namespace oomless::protocol
