#include "engine/protocol/server_replies.h"

namespace oomless::engine {

const ServerReplies::Reply* ServerReplies::find(std::string_view route, std::string_view body) {
  for (const Reply& reply : replies_) {
    if (reply.call.route == route && reply.call.body == body) return &reply;
  }
  if (!missing_) missing_ = HttpCall{route, std::string(body)};
  return nullptr;
}

std::string_view ServerReplies::get(std::string_view route, std::string_view body) {
  const Reply* reply = find(route, body);
  return reply != nullptr && reply->status == 200 ? std::string_view(reply->body) : "";
}

int ServerReplies::status(std::string_view route) {
  const Reply* reply = find(route, {});
  return reply != nullptr ? reply->status : 0;
}

void ServerReplies::add(HttpCall call, int status, std::string body) {
  replies_.push_back({std::move(call), status, std::move(body)});
}

}  // namespace oomless::engine
