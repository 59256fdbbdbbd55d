#include "engine/listen_config.h"

#include "base/text.h"

namespace oomless::engine {

Result<ListenConfig> read_listen_config(const Command& command, Library& library) {
  ListenConfig config = TRY(command.engine->listen_config(command, library));
  if (config.certificate_file.empty() != config.private_key_file.empty())
    return fail("TLS needs both a certificate file and a key file");
  return config;
}

Result<std::uint16_t> parse_port(std::string_view text) {
  if (const auto port = parse_number<std::uint16_t>(text)) return *port;
  return fail("{} is not a port", in_quotes(text));
}

}  // namespace oomless::engine
