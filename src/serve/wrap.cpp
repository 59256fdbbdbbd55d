#include "serve/wrap.h"

#include "base/text.h"
#include "host/files.h"
#include "net/socket.h"
#include "serve/log.h"

namespace oomless::serve {
namespace {

namespace llama = engine::llama_cpp;

Result<net::Address> free_loopback_address() {
  net::Loop loop;
  return TRY(net::Listener::open(loop, {"127.0.0.1", 0})).address();
}

}  // namespace

Result<std::vector<std::string>> read_keys(const std::string& path) {
  const std::string text = TRY(host::read_text(path));
  std::vector<std::string> keys;
  for (const std::string_view line : split(text, '\n')) {
    if (printable(trim(line)) != trim(line))
      return fail("{}: it is not UTF-8 text", printable(path));
    if (!trim(line).empty()) keys.emplace_back(trim(line));
  }
  if (keys.empty()) return fail("{}: it holds no key", printable(path));
  return keys;
}

Result<Options> wrap(const engine::Command& command, const std::optional<net::Address>& listen,
                     const Limits& limits) {
  const llama::Arguments arguments = TRY(llama::Arguments::read(command));
  const llama::Frontage frontage = TRY(llama::read_frontage(arguments));
  Options options{.listen = listen.value_or(net::Address{frontage.host, frontage.port}),
                  .share_port = frontage.share_port,
                  .prefix = frontage.prefix,
                  .keys = frontage.keys,
                  .behaviour = TRY(llama::read_behaviour(arguments)),
                  .upstream = {TRY(free_loopback_address()), frontage.prefix},
                  .limits = limits};
  for (const std::string& path : frontage.key_files) {
    for (std::string& key : TRY(read_keys(path))) options.keys.push_back(std::move(key));
  }
  if (!frontage.certificate_file.empty()) {
    options.tls = TRY(net::load_tls(frontage.certificate_file, frontage.private_key_file));
  }
  const engine::Command moved = llama::moved_to_port(command, options.upstream.address.port);
  options.command = moved.words();
  log_info(fmt::format("the engine moves to a private port with --host {} --port {}{}",
                       options.upstream.address.host, options.upstream.address.port,
                       options.tls ? ", and leaves TLS to the gateway" : ""));
  log_info("running: " + printable(shell_join(moved.words_without_secrets())));
  return options;
}

}  // namespace oomless::serve
