#pragma once

#include "model/store.h"

namespace oomless::engine::ollama {

/// Ollama's folder of manifests and blobs: `OLLAMA_MODELS`, or else the user's, or else the one of
/// the system's service. It is only read.
///
/// A name is `[HOST/][OWNER/]MODEL[:TAG]`, in any case. One that starts with `hf.co/` and has not
/// been pulled is found on the Hub.
[[nodiscard]] const model::ModelStore& store();

}  // namespace oomless::engine::ollama
