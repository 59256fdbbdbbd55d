#pragma once

#include "engine/protocol/work_probe.h"

namespace oomless::engine::llama_cpp {

/// How far each slot of `/slots` has come.
extern const WorkProbe slots_work_probe;

}  // namespace oomless::engine::llama_cpp
