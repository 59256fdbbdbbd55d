// What arrives on a socket: HTTP, clients' requests, and engines' replies.

#include <set>

#include "base/text.h"
#include "engine/protocol/activity.h"
#include "engine/protocol/discovery.h"
#include "engine/registry.h"
#include "fuzz/targets.h"
#include "measure/load/response_reader.h"
#include "platform/net/http_parser.h"
#include "protocol/anthropic.h"
#include "protocol/openai/api.h"
#include "protocol/openai/assembler.h"
#include "protocol/responses.h"
#include "protocol/splice/splicer.h"

namespace oomless::fuzz {
namespace {

namespace openai = protocol::openai;

/// A message as a proxy would pass it on, or nothing unless it is whole.
std::optional<std::string> relayed(net::MessageKind kind, std::string_view input,
                                   std::size_t piece) {
  const std::unique_ptr<net::HttpParser> parser = net::HttpParser::make(kind);
  std::string body;
  std::size_t used = 0;
  std::size_t arrived = 0;
  while (!parser->is_complete()) {
    const net::Io<std::size_t> step =
        used == arrived ? 0 : parser->feed(input.substr(used, arrived - used), body);
    if (!step) return std::nullopt;
    used += *step;
    if (*step > 0 || parser->is_complete()) continue;
    if (arrived == input.size()) {
      if (!parser->has_begun() || !parser->end_of_input()) return std::nullopt;
      break;
    }
    arrived = std::min(input.size(), arrived + piece);
  }
  const net::Head head = parser->take_head();
  const net::Headers headers = net::end_to_end_headers(head.headers);
  const std::string text = kind == net::MessageKind::request
                               ? net::format_request(head.method, head.target, headers)
                               : net::format_response(head.status, headers);
  require(split(text, '\n').size() == headers.size() + 3, "no header makes a line of its own");
  return text + body;
}

void read_replies(std::string_view input) {
  const auto ask = [&](auto question) {
    return engine::ServerReplies().resolve(
        question, [&](const engine::HttpCall& /*call*/) { return std::string(input); });
  };
  std::ignore = ask(engine::identify);
  for (const engine::Engine* one : engine::all_engines()) {
    const engine::EngineProtocol& server = one->protocol();
    std::ignore = ask([&](auto& replies) { return server.read_capacity(replies); });
    std::ignore = ask([&](auto& replies) { return server.can_resume(replies); });
    std::ignore = server.read_release(input);
    if (const auto* guard = server.truncation_guard())
      std::ignore = guard->loaded_context(input, "tiny");
  }
  for (const engine::ActivitySource& source : engine::all_activity_sources()) {
    if (source.read != nullptr) std::ignore = source.read(input);
  }
  std::ignore = engine::model_names(input);
  std::ignore = protocol::error_message(input);
  std::ignore = engine::reply_parser().read_usage(input);
}

void relay_events(const protocol::Endpoint& endpoint, std::string_view body,
                  std::string_view stream) {
  const engine::EngineProtocol& server = engine::find_engine("llama.cpp").value()->protocol();
  const protocol::Request request = parse_request(endpoint, body, server.request_rules()).value();
  openai::Assembler assembler(endpoint);
  protocol::Splicer splicer(request, server.splice_extension());
  while (const std::optional<protocol::Event> event = engine::reply_parser().take_event(stream)) {
    std::ignore = error_status(*event);
    if (event->type == protocol::Event::Type::done) splicer.begin_replay();
    if (event->type == protocol::Event::Type::comment) splicer.begin_resumed(Tokens{1});
    if (event->type != protocol::Event::Type::content) continue;
    std::ignore = assembler.add(event->data);
    std::ignore = splicer.take(*event);
  }
  check_json(assembler.reply());
  std::ignore = splicer.resuming_edits();
  std::ignore = splicer.ending();
}

/// Those of every API and every engine.
std::set<const protocol::Endpoint*> all_endpoints() {
  std::set<const protocol::Endpoint*> endpoints;
  for (const protocol::Api* api : protocol::all_apis()) {
    for (const protocol::Route& route : api->routes) endpoints.insert(route.endpoint);
  }
  for (const engine::Engine* one : engine::all_engines()) {
    for (const protocol::Route& route : one->protocol().routes().named)
      endpoints.insert(route.endpoint);
  }
  endpoints.erase(nullptr);
  return endpoints;
}

}  // namespace

void try_http(std::string_view input) {
  for (const auto kind : {net::MessageKind::request, net::MessageKind::response}) {
    require(relayed(kind, input, input.size()) == relayed(kind, input, 1 + input.size() % 7),
            "a message is the same in whatever pieces it arrives");
  }
}

void try_request(std::string_view input) {
  require(json::validate(input).has_value() == json::survey(input).has_value(),
          "both checks of JSON agree");
  const auto engines = engine::all_engines();
  const engine::EngineProtocol& server = engines[input.size() % engines.size()]->protocol();
  if (const engine::BodyModel* model = server.traits().body_model) {
    const engine::BodyCost cost = model->cost({input, "/completion"}, {{2048}, {2048}, 4});
    require(cost.memory > Bytes{input.size()}, "a body takes more than its size");
  }
  const engine::TruncationGuard& guard =
      *engine::find_engine("ollama").value()->protocol().truncation_guard();
  for (const protocol::Endpoint* endpoint : all_endpoints()) {
    const auto request = parse_request(*endpoint, input, server.request_rules());
    if (!request) continue;
    check_json(server.rewrite(*request, {Tokens{16}, 0, 1, true, true, true}).value());
    check_json(guard.dry_run(*request).call.body);
  }
}

void try_stream(std::string_view input) {
  read_replies(input);
  relay_events(openai::chat, R"({"messages": [{"role": "user", "content": "Hi"}]})", input);
  relay_events(openai::completions, R"({"prompt": "Hi"})", input);
  relay_events(protocol::anthropic::messages, R"({"messages": []})", input);
  relay_events(protocol::responses::create, R"({"input": "Hi"})", input);
  for (std::string_view lines = input; engine::reply_parser().take_line(lines);) continue;

  const measure::Request request{.prompt = Tokens{8}, .output = Tokens{2}};
  measure::RequestResult result;
  measure::ResponseReader reader(request, result);
  reader.take_events(input, 1);
  reader.conclude({}, 2);
}

}  // namespace oomless::fuzz
