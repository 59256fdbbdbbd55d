#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/command.h"

namespace oomless::engine {

/// Where a command has its engine listen, and what clients need to be let in.
struct ListenConfig {
  std::string host;
  std::uint16_t port = 0;
  bool share_port = false;
  std::string prefix;
  std::vector<std::string> keys;
  std::vector<std::string> key_files;
  bool asks_for_keys = false;     ///< It has a setting for keys, even if that is empty.
  std::string_view key_variable;  ///< With `key_files`: it adds keys, as a row of CSV.
  std::string certificate_file;
  std::string private_key_file;
};

/// `Engine::listen_config`, with the checks that hold for every engine.
[[nodiscard]] Result<ListenConfig> read_listen_config(const Command& command, Library& library);

[[nodiscard]] Result<std::uint16_t> parse_port(std::string_view text);

}  // namespace oomless::engine
