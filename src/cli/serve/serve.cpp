#include <algorithm>
#include <memory>

#include "base/text.h"
#include "cli/preflight.h"
#include "cli/serve/config_file.h"
#include "cli/serve/options.h"
#include "gateway/server.h"
#include "gateway/wrap.h"
#include "model/hub/library.h"
#include "platform/host/files.h"

namespace oomless::cli {
namespace {

using engine::Kind;

Result<gateway::Options> front(const ServeOptions& given, gateway::Options options) {
  constexpr std::uint16_t default_port = 8800;
  if (options.listen.host.empty()) options.listen = {"127.0.0.1", default_port};
  options.replaces_keys = !options.upstream_key.empty();
  if (options.upstream_key.empty() && !options.keys.empty())
    options.upstream_key = options.keys.front();
  if (options.upstreams.size() > gateway::max_upstreams)
    return fail("--upstream is given more than {} times", gateway::max_upstreams);
  std::set<std::string> seen;
  for (const net::Url& url : options.upstreams) {
    if (options.listen.to_string() == url.address.to_string())
      return fail("--upstream is the gateway's own address: choose another with --listen");
    if (!seen.insert(url.to_string()).second)
      return fail("--upstream {} is given twice, which would double its budget", url.to_string());
  }
  if (options.engine >= Kind::transformers && !options.limits.kv_tokens && !options.approved) {
    return fail(
        "--engine {} with --upstream needs --kv-tokens N: the tokens that the engine holds at once",
        name_of(*options.engine));
  }
  if (given.force || given.machine.names_gpus())
    return fail(
        "--force and the options for GPUs are for planning a command, and --upstream has none");
  if (given.flight_record) return fail("--flight-record is for an engine that serve starts itself");
  if (options.host_memory && !options.engine_pid)
    return fail("with --upstream, --host-memory needs --pid: the process to watch");
  return options;
}

Result<std::optional<gateway::Options>> wrap_command(const ServeOptions& given,
                                                     const Invocation& invocation,
                                                     gateway::Options options) {
  if (options.engine == Kind::generic)
    return fail("a generic engine cannot be wrapped: start it yourself, and give --upstream URL");
  if (!options.upstream_key.empty() || options.engine_pid)
    return fail("--upstream-key and --pid are for --upstream");
  const engine::Command command =
      TRY(engine::recognise(invocation.command, invocation.environment, options.engine));
  hub::Library library(command);
  const engine::Frontage frontage = TRY(read_frontage(command, library));
  const auto planned = TRY(preflight(command, given.machine, given.force, options));
  if (!planned) return std::nullopt;
  options = TRY(gateway::wrap(*planned, frontage, std::move(options)));
  const std::string folder = state_folder(invocation.environment);
  options.flight_record = given.flight_record.value_or(
      folder.empty() ? "off" : fmt::format("{}/flight-{}.jsonl", folder, options.listen.port));
  if (options.flight_record == "off") options.flight_record.clear();
  return options;
}

Result<Exit> run_serve(const ServeOptions& given, const Invocation& invocation) {
  std::optional<gateway::Options> options = TRY(given.resolve(invocation.environment));
  if (options->upstreams.empty() == invocation.command.empty())
    return fail("serve needs either an engine command after --, or --upstream URL");
  options = invocation.command.empty() ? TRY(front(given, *options))
                                       : TRY(wrap_command(given, invocation, *options));
  if (!options) return Exit::no;
  const Result<> outcome = TRY(gateway::run(std::move(*options)));
  if (!outcome) complain(outcome.error().message);
  return outcome ? Exit::done : Exit::no;
}

}  // namespace

Verb serve_verb() {
  struct State {
    ServeOptions given;
    std::vector<Option> options = given.options();
    std::set<std::string_view> on_the_command_line;
    std::string config;
  };
  const auto state = std::make_shared<State>();
  std::vector<Option> options = state->options;
  for (Option& option : options) {
    option.take = [&noted = state->on_the_command_line, name = option.name,
                   take = option.take](const std::string& value) {
      noted.insert(name);
      return take(value);
    };
  }
  options.push_back({"--config", "FILE", "YAML with these options as its keys, and `command`",
                     into(state->config, as_text)});
  return {"serve", "Admit only the requests that fit, and queue the rest",
          "Examples:\n"
          "  oomless serve -- llama-server -m model.gguf -c 8192\n"
          "  oomless serve -- ollama serve\n"
          "  oomless serve --upstream http://10.0.0.1:8000 --upstream http://10.0.0.2:8000",
          std::move(options), [state](Invocation invocation) -> Result<Exit> {
            if (!state->config.empty()) {
              const std::string text = TRY(host::read_text(state->config));
              const std::vector<std::string> command =
                  TRY(at(printable(state->config),
                         apply_config(text, state->options, state->on_the_command_line)));
              if (invocation.command.empty()) invocation.command = command;
            }
            return run_serve(state->given, invocation);
          }};
}

}  // namespace oomless::cli
