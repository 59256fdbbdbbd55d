#pragma once

// What llama-server takes to expand a grammar, beyond what its text takes. A few bytes can ask for
// thousands of rules.

#include <string_view>

#include "base/units.h"

namespace oomless::engine::llama_cpp {

/// Of a GBNF grammar, decoded.
[[nodiscard]] Bytes grammar_expansion(std::string_view grammar);

/// Of the JSON schemas anywhere in `value`.
[[nodiscard]] Bytes schema_expansion(std::string_view value);

}  // namespace oomless::engine::llama_cpp
