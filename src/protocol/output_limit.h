#pragma once

// Readers and writers of a request's output limit and choices, which endpoints share.

#include <array>
#include <string_view>
#include <vector>

#include "protocol/request.h"

namespace oomless::protocol {

/// Every top-level field that bounds the output in some server.
inline constexpr std::array<std::string_view, 4> limit_fields = {
    "n_predict", "max_completion_tokens", "max_output_tokens", "max_tokens"};

/// Reads `limit_fields`, of which the server stops at those listed in `obeyed`.
[[nodiscard]] Result<> read_limit(std::string_view obeyed, bool first_wins, Request& request);

/// Reads the number of sequences, and the slot.
[[nodiscard]] Result<> read_choices(const RequestRules& rules, Request& request);

/// Sets `field`, and any other of `limit_fields` that the request has.
void write_limit(std::string_view field, const Request& request, Tokens limit,
                 std::vector<json::Edit>& edits);

/// The same for `max_tokens`.
void write_max_tokens(const Request& request, Tokens limit, std::vector<json::Edit>& edits);

/// For an endpoint whose sampling parameters are in an object of their own, the member `name`.
/// Checks one such object, and raises the request's choices to those that it asks for.
[[nodiscard]] Result<Fields> read_sampling_object(std::string_view name, std::string_view object,
                                                  Request& request);

}  // namespace oomless::protocol
