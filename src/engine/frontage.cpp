#include "engine/frontage.h"

#include <algorithm>

#include "base/text.h"
#include "engine/llama_cpp/arguments.h"
#include "engine/torch/flags.h"

namespace oomless::engine {

Result<Frontage> read_frontage(const Command& command, Library& library) {
  return read_listen_config(command, library);
}
Command moved_to_port(Command command, std::uint16_t port) {
  return command.engine->moved_to_port(command, port);
}

bool takes_no_slot(std::string_view path) {
  return lists_word(
             "/tokenize /detokenize /v1/tokenize /v1/detokenize /apply-template /props /tools "
             "/cors-proxy /v1/messages/count_tokens /lora-adapters "
             "/api/show /api/pull /api/push /api/create /api/copy /api/me /api/signout "
             "/api/experimental/web_search /api/experimental/web_fetch "
             "/ping /abort_request /abort_requests /parse_function_call /separate_reasoning "
             "/wake_up /resume /continue_generation",
             path) ||
         is_upload(Kind::ollama, path) ||
         is_one_of(path, {"/v1/chat/completions/render", "/v1/completions/render"}) ||
         (path.starts_with("/v1/responses/") && path.ends_with("/cancel"));
}

bool is_upload(Kind kind, std::string_view path) {
  return kind == Kind::ollama && path.starts_with("/api/blobs/");
}

bool is_public_path(Kind kind, std::string_view path) {
  return kind == Kind::llama_cpp && is_one_of(path, {"/models", "/v1/models", "/", "/index.html",
                                                     "/bundle.js", "/bundle.css"});
}

}  // namespace oomless::engine
