#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/command.h"
#include "engine/engine.h"
#include "engine/listen_config.h"
#include "model/library.h"

namespace oomless::engine {

// TRANSITIONAL: this file.
using Frontage = ListenConfig;

/// Fails for a command that starts no server, or one whose frontage cannot be taken over.
[[nodiscard]] Result<Frontage> read_frontage(const Command& command, Library& library);

/// `command`, listening on a loopback port without TLS. It keeps its keys and its prefix.
[[nodiscard]] Command moved_to_port(Command command, std::uint16_t port);

/// Whether a POST to `path` is known to leave every engine's KV pool alone.
[[nodiscard]] bool takes_no_slot(std::string_view path);

/// Whether a request for `path` carries a model's file, which is too large to hold.
[[nodiscard]] bool is_upload(Kind kind, std::string_view path);

/// Whether the engine answers `path` without a key.
[[nodiscard]] bool is_public_path(Kind kind, std::string_view path);

}  // namespace oomless::engine
