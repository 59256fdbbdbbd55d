#pragma once

#include "engine/listen_config.h"

namespace oomless::engine::llama_cpp {

[[nodiscard]] Result<ListenConfig> listen_config(const Command& command);
[[nodiscard]] Command moved_to_port(Command command, std::uint16_t port);

}  // namespace oomless::engine::llama_cpp
