#include "gateway/wrap.h"

#include "base/text.h"
#include "gateway/keys.h"
#include "gateway/log.h"
#include "platform/net/socket.h"

namespace oomless::gateway {

Result<Options> wrap(const engine::Command& command, const engine::Frontage& frontage,
                     Options options) {
  if (options.listen.host.empty()) options.listen = {frontage.host, frontage.port};
  options.share_port = frontage.share_port;
  options.prefix = frontage.prefix;
  options.engine = command.kind;
  if (command.kind == engine::Kind::llama_cpp)
    options.behaviour = TRY(read_behaviour(TRY(engine::llama_cpp::Arguments::read(command))));

  std::vector<std::string> keys = frontage.keys;
  for (const std::string& path : frontage.key_files) {
    for (std::string& key : TRY(read_keys(path))) keys.push_back(std::move(key));
  }
  options.replaces_keys = !options.keys.empty();
  if (!keys.empty()) options.upstream_key = keys.front();
  options.keys.insert(options.keys.end(), keys.begin(), keys.end());
  const bool had_tls = !frontage.certificate_file.empty();
  if (had_tls && !options.tls)
    options.tls = TRY(read_tls(frontage.certificate_file, frontage.private_key_file));

  const net::Address address = TRY(net::free_loopback_address());
  options.upstreams = {{address, frontage.prefix}};
  const engine::Command moved = engine::moved_to_port(command, address.port);
  options.command = moved.words();
  // Its output comes through a pipe, for which Python would hold it back.
  setenv("PYTHONUNBUFFERED", "1", 0);  // NOLINT(concurrency-mt-unsafe): there is no thread yet.
  log_info(fmt::format("the engine moves to the private port {}{}", address.to_string(),
                       had_tls ? ", and leaves TLS to the gateway" : ""));
  log_info("running: " + printable(shell_join(moved.words_without_secrets())));
  return options;
}

}  // namespace oomless::gateway
