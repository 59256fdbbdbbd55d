#pragma once

#include "engine/library.h"
#include "model/hub/hugging_face.h"

namespace oomless::hub {

/// Reads a config, and the headers of the safetensors files beside it. A repository that cannot be
/// read is planned from its built-in shape where it has one, and the checkpoint says so.
[[nodiscard]] Result<model::Checkpoint> read_checkpoint(const engine::CheckpointName& name,
                                                        const engine::Environment& environment);

}  // namespace oomless::hub
