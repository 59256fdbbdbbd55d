#include "engine/llama_cpp/native_api.h"

#include "protocol/input.h"
#include "protocol/output_limit.h"

namespace oomless::engine::llama_cpp {
namespace {

using protocol::Request;

Result<> read_native_output(const protocol::RequestRules& rules, Request& request) {
  TRY(protocol::read_limit(rules.completion_limit_fields, rules.first_limit_wins, request));
  return protocol::read_choices(rules, request);
}

Result<std::string_view> read_infill_input(json::Shortcuts /*shortcuts*/, Request& request) {
  return request.fields.first_of({"input_extra", "input_prefix"});
}

}  // namespace

constinit const protocol::Endpoint native_completion{.read_output = read_native_output,
                                                     .read_input = protocol::read_prompts,
                                                     .write_limit = protocol::write_max_tokens,
                                                     .is_tokenizable = true,
                                                     .ends_each_choice = true};

constinit const protocol::Endpoint infill{.read_output = read_native_output,
                                          .read_input = read_infill_input,
                                          .write_limit = protocol::write_max_tokens,
                                          .ends_each_choice = true};

}  // namespace oomless::engine::llama_cpp
