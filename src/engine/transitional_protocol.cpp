// TRANSITIONAL: forwarders for the callers of the old names.

#include "engine/discovery.h"
#include "engine/registry.h"

namespace oomless::engine {
namespace {

const EngineProtocol& protocol_of_kind(Kind kind) {
  return all_engines()[static_cast<std::size_t>(kind)]->protocol();
}

Reported capacity_from(Kind kind, std::string_view models, std::string_view other) {
  return *ServerReplies().resolve(
      [&](ServerReplies& server) { return protocol_of_kind(kind).read_capacity(server); },
      [&](const HttpCall& call) {
        return std::string(call.route == "/v1/models" ? models : other);
      });
}

}  // namespace

std::string_view probe_route(Kind kind) { return protocol_of_kind(kind).traits().probe_route; }
std::string_view release_route(Kind kind) { return protocol_of_kind(kind).traits().release_route; }

std::optional<Kind> kind_of_models(std::string_view models) {
  ServerReplies server;
  server.add({"/v1/models"}, 200, std::string(models));
  for (const Kind kind : {Kind::vllm, Kind::sglang}) {
    if (protocol_of_kind(kind).recognizes(server)) return kind;
  }
  return std::nullopt;
}

Reported read_vllm(std::string_view models, std::string_view metrics) {
  return capacity_from(Kind::vllm, models, metrics);
}

Reported read_sglang(std::string_view models, std::string_view info) {
  return capacity_from(Kind::sglang, models, info);
}

std::string read_release(std::string_view reply) {
  return protocol_of_kind(Kind::llama_cpp).read_release(reply) +
         protocol_of_kind(Kind::generic).read_release(reply);
}

std::string message_of_error(std::string_view body) { return protocol::error_message(body); }

Activity read_slots(std::string_view slots) {
  return protocol_of_kind(Kind::llama_cpp).activity_source()->read(slots);
}

}  // namespace oomless::engine
