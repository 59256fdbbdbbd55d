#include "engine/protocol/counting.h"

#include "base/json_string.h"

namespace oomless::engine {

Tokens most_tokens_in(std::string_view text) {
  return {text.size() + json::count_high_bytes(text)};
}

}  // namespace oomless::engine
