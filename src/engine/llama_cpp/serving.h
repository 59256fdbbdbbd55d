#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "engine/llama_cpp/arguments.h"

namespace oomless::engine::llama_cpp {

/// How a command has llama-server face its clients.
struct Frontage {
  std::string host;
  std::uint16_t port = 0;
  bool share_port = false;
  std::string prefix;
  std::vector<std::string> keys;
  std::vector<std::string> key_files;
  std::string certificate_file;
  std::string private_key_file;
};

[[nodiscard]] Result<Frontage> read_frontage(const Arguments& arguments);

/// `command`, listening on a loopback port without TLS. It keeps its keys and its prefix.
[[nodiscard]] Command moved_to_port(Command command, std::uint16_t port);

/// What a command says about how requests share the engine, and its API does not. The defaults are
/// the safe assumptions for an engine whose command is not known.
struct Behaviour {
  bool shared_pool = true;
  std::optional<Tokens> pool;
  std::optional<Tokens> default_limit;
  bool continuous_batching = false;
};

[[nodiscard]] Result<Behaviour> read_behaviour(const Arguments& arguments);

/// What `GET /props` reports.
struct Properties {
  Tokens window;
  std::uint32_t slots = 0;
  bool has_metrics = false;
};

/// Empty unless `body` is the reply of a llama-server that has one model.
[[nodiscard]] std::optional<Properties> read_properties(std::string_view body);

/// Whether the engine answers `path` without a key.
[[nodiscard]] bool is_public_path(std::string_view path);

/// Whether a POST to `path` is known to leave the KV pool alone.
[[nodiscard]] bool takes_no_slot(std::string_view path);

}  // namespace oomless::engine::llama_cpp
