#include <memory>

#include "base/quantity.h"
#include "base/text.h"
#include "cli/preflight.h"
#include "serve/server.h"
#include "serve/wrap.h"

namespace oomless::cli {
namespace {

struct ServeOptions {
  std::optional<net::Address> listen;
  std::optional<net::Url> upstream;
  std::optional<engine::Kind> engine;
  std::vector<std::string> keys;
  serve::Limits limits;
  MachineOptions machine;
  bool force = false;
};

Result<std::vector<std::string>> as_key(const std::string& key) {
  if (key.empty() || printable(key) != key) return fail("a key must be printable, and not empty");
  return std::vector{key};
}

Result<serve::Options> front(const ServeOptions& given, const Invocation& invocation) {
  constexpr std::uint16_t default_port = 8800;
  serve::Options options{.listen = given.listen.value_or(net::Address{"127.0.0.1", default_port}),
                         .keys = given.keys,
                         .engine = given.engine.value_or(engine::Kind::llama_cpp),
                         .upstream = *given.upstream,
                         .limits = given.limits};
  const auto key = invocation.environment.find("OOMLESS_API_KEY");
  if (options.keys.empty() && key != invocation.environment.end()) {
    options.keys = TRY(at(key->first, as_key(key->second)));
  }
  // Clients' base URLs end in /v1, and are what people paste.
  std::string& path = options.upstream.path;
  if (path.ends_with("/v1")) path.resize(path.rfind('/'));
  if (options.engine == engine::Kind::generic && !given.limits.kv_tokens) {
    return fail("--engine generic needs --kv-tokens N: the tokens that the engine holds at once");
  }
  if (options.listen.to_string() == options.upstream.address.to_string()) {
    return fail("--upstream is the gateway's own address: choose another with --listen");
  }
  const MachineOptions& machine = given.machine;
  if (given.force || machine.names_gpus() || machine.host_memory) {
    return fail(
        "--force and the machine's options are for planning a command, and --upstream has none");
  }
  return options;
}

Result<Exit> run_gateway(serve::Options options) {
  const Result<> outcome = TRY(serve::run(std::move(options)));
  if (!outcome) complain(outcome.error().message);
  return outcome ? Exit::done : Exit::no;
}

Result<Exit> serve(const ServeOptions& given, const Invocation& invocation) {
  if (given.upstream.has_value() == !invocation.command.empty()) {
    return fail("serve needs either an engine command after --, or --upstream URL");
  }
  if (given.limits.max_body > given.limits.queue_bytes) {
    return fail("--max-body ({}) is more than --queue-bytes ({}), which bounds all bodies together",
                format_size(given.limits.max_body), format_size(given.limits.queue_bytes));
  }
  const auto refuse_others = [] {
    return fail(
        "serve has a dialect for llama-server only: use --engine generic --kv-tokens N --upstream "
        "URL");
  };
  if (given.engine > engine::Kind::llama_cpp && given.engine != engine::Kind::generic)
    return refuse_others();
  if (given.upstream) return run_gateway(TRY(front(given, invocation)));

  if (given.engine == engine::Kind::generic) {
    return fail("a generic engine cannot be wrapped: start it yourself, and give --upstream URL");
  }
  if (!given.keys.empty()) return fail("when wrapping, give the key to the engine, after --");
  const engine::Command command =
      TRY(engine::recognise(invocation.command, invocation.environment, given.engine));
  if (command.kind != engine::Kind::llama_cpp) return refuse_others();
  const auto planned = TRY(preflight(command, given.machine, given.limits, given.force));
  if (!planned) return Exit::no;
  return run_gateway(TRY(serve::wrap(*planned, given.listen, given.limits)));
}

std::vector<Option> options_of(ServeOptions& given) {
  serve::Limits& limits = given.limits;
  std::vector<Option> options{
      {"--listen", "HOST:PORT",
       "Where clients connect. Default: the command's address, or 127.0.0.1:8800",
       into(given.listen, net::parse_address)},
      {"--upstream", "URL", "Front an engine that is already running",
       into(given.upstream, net::parse_url)},
      {"--engine", "NAME", "llama.cpp, or with --upstream generic for any OpenAI-style server",
       into(given.engine, engine::parse_kind)},
      {"--api-key", "KEY", "With --upstream: the engine's key, which clients need too",
       into(given.keys, as_key)},
      {"--api-key-file", "FILE", "The same from a file, one key a line",
       into(given.keys, serve::read_keys)},
      {"--force", "", "Start even if the plan says that the command does not fit",
       into(given.force, as_switch)},
      {"--kv-tokens", "N", "Tokens that the engine holds at once, in place of what it reports",
       into(limits.kv_tokens, as_tokens)},
      {"--max-context", "N", "The most tokens in one request, prompt and output together",
       into(limits.max_context, as_tokens)},
      {"--max-sequences", "N", "The most sequences that run at once",
       into(limits.max_sequences, as_positive_count)},
      {"--max-output", "N", "Refuse requests for more output tokens than this",
       into(limits.max_output, as_tokens)},
      {"--queue-size", "N", fmt::format("Requests that may wait. Default: {}", limits.queue.size),
       into(limits.queue.size, as_count)},
      {"--queue-timeout", "TIME",
       "How long one may wait. Default: " + format_duration(limits.queue.timeout),
       into(limits.queue.timeout, parse_duration)},
      {"--queue-bytes", "SIZE",
       "Request bodies held at once. Default: " + format_size(limits.queue_bytes),
       into(limits.queue_bytes, parse_size)},
      {"--max-body", "SIZE", "The largest request body. Default: " + format_size(limits.max_body),
       into(limits.max_body, parse_size)},
      {"--drain-timeout", "TIME",
       "How long requests may go on after SIGTERM. Default: " +
           format_duration(limits.drain_timeout),
       into(limits.drain_timeout, parse_duration)},
  };
  for (Option& option : given.machine.options()) options.push_back(std::move(option));
  return options;
}

}  // namespace

Verb serve_verb() {
  const auto given = std::make_shared<ServeOptions>();
  return {"serve", "Admit only the requests that fit, and queue the rest",
          "Examples:\n"
          "  oomless serve -- llama-server -m model.gguf -c 8192\n"
          "  oomless serve --upstream http://127.0.0.1:8080",
          options_of(*given),
          [given](const Invocation& invocation) { return serve(*given, invocation); }};
}

}  // namespace oomless::cli
