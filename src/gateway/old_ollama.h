#pragma once

// Ollama cuts what does not fit, unless it is told not to. Only its own routes can be told.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/openai/request.h"

namespace oomless::engine::ollama {

/// The context that it gives a model on a machine with little or no GPU memory.
inline constexpr Tokens usual_context{4096};

/// For a request on one of its own routes. A client that asks for truncation by name keeps it.
void forbid_truncation(const openai::Request& request, std::vector<json::Edit>& edits);

/// A request on one of its own routes that reads the prompt of `request` without cutting it, and so
/// fails or gives its size. The engine then has that prompt in its cache.
struct Rehearsal {
  std::string_view target;
  std::string body;
  Tokens margin;  ///< The real prompt may be this much longer, where it is rendered otherwise.
};
[[nodiscard]] Rehearsal rehearsal_of(const openai::Request& request);

/// From the reply to `/api/ps`, where the model is loaded.
[[nodiscard]] std::optional<Tokens> loaded_context(std::string_view running,
                                                   std::string_view model);

}  // namespace oomless::engine::ollama
