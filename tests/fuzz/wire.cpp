// What arrives on a socket: HTTP, clients' requests, and engines' replies.

#include "base/text.h"
#include "engine/activity.h"
#include "engine/discovery.h"
#include "engine/llama_cpp/serving.h"
#include "fuzz/targets.h"
#include "measure/load/response_reader.h"
#include "gateway/old_ollama.h"
#include "platform/net/http_parser.h"
#include "protocol/openai/assembler.h"
#include "protocol/openai/splicer.h"

namespace oomless::fuzz {
namespace {

namespace openai = engine::openai;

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
  std::ignore = engine::read_metrics(input);
  std::ignore = engine::read_slots(input);
  std::ignore = engine::kind_of_models(input);
  std::ignore = engine::read_vllm(input, input);
  std::ignore = engine::read_sglang(input, input);
  std::ignore = engine::read_release(input);
  std::ignore = engine::model_names(input);
  std::ignore = engine::message_of_error(input);
  std::ignore = engine::llama_cpp::read_properties(input);
  std::ignore = engine::ollama::loaded_context(input, "tiny");
  std::ignore = openai::read_usage(input);
}

void relay_events(openai::Api api, std::string_view body, std::string_view stream) {
  const openai::Request request = openai::read_request(api, body, engine::Kind::llama_cpp).value();
  openai::Assembler assembler(api);
  openai::Splicer splicer(request);
  while (const std::optional<openai::Event> event = openai::take_event(stream)) {
    std::ignore = openai::error_status(*event);
    if (event->type == openai::Event::Type::done) splicer.go_on();
    if (event->type != openai::Event::Type::content) continue;
    std::ignore = assembler.add(event->data);
    std::ignore = splicer.take(*event);
  }
  check_json(assembler.reply());
  std::ignore = splicer.continued_body();
  std::ignore = splicer.ending();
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
  for (int api = 0; api <= static_cast<int>(openai::Api::ollama_embed); ++api) {
    const auto kind = static_cast<engine::Kind>(input.size() % 6);
    const auto request = openai::read_request(static_cast<openai::Api>(api), input, kind);
    if (!request) continue;
    std::vector<json::Edit> edits;
    openai::write_limit(*request, Tokens{16}, edits);
    if (openai::is_ollamas(request->api)) engine::ollama::forbid_truncation(*request, edits);
    check_json(json::edited(request->body, edits));
    check_json(engine::ollama::rehearsal_of(*request).body);
  }
}

void try_stream(std::string_view input) {
  read_replies(input);
  relay_events(openai::Api::chat, R"({"messages": [{"role": "user", "content": "Hi"}]})", input);
  relay_events(openai::Api::completion, R"({"prompt": "Hi"})", input);
  for (std::string_view lines = input; openai::take_line(lines);) continue;

  const measure::Shot shot{.prompt = Tokens{8}, .output = Tokens{2}};
  measure::Outcome outcome;
  measure::Reading reading(shot, outcome);
  reading.take_events(input, 1);
  reading.conclude({}, 2);
}

}  // namespace oomless::fuzz
