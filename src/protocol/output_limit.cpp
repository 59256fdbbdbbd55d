#include "protocol/output_limit.h"

#include <algorithm>
#include <limits>

#include "base/text.h"

namespace oomless::protocol {

Result<> read_limit(std::string_view obeyed, bool first_wins, Request& request) {
  std::optional<Tokens> largest;
  for (const std::string_view name : limit_fields) {
    const auto value = TRY(request.fields.integer(name));
    if (!value) continue;
    const Tokens limit = *value >= 0 ? Tokens{static_cast<std::uint64_t>(*value)} : Tokens::max();
    const bool is_obeyed = lists_word(obeyed, name);
    if (first_wins && (!is_obeyed || largest)) continue;
    // Which of several limits the server takes is not known, so the largest counts.
    if (is_obeyed && (request.limit_field.empty() || limit > largest)) request.limit_field = name;
    largest = std::max(limit, largest.value_or(Tokens{}));
  }
  if (!request.limit_field.empty() && largest != Tokens::max()) request.limit = largest;
  return {};
}

Result<> read_choices(const RequestRules& rules, Request& request) {
  for (const std::string_view name : {"n", "n_cmpl", "best_of"}) {
    const auto value = TRY(request.fields.integer(name));
    if (!value || !lists_word(rules.choice_fields, name)) continue;
    if (*value < 1) return fail("'{}' must be at least 1", name);
    const auto choices = static_cast<std::uint64_t>(*value);
    request.choices = rules.last_choice_wins ? choices : std::max(request.choices, choices);
  }
  const auto slot = TRY(request.fields.integer("id_slot"));
  if (!slot || !rules.takes_slot || *slot == -1) return {};
  if (*slot < 0 || *slot > std::numeric_limits<std::int32_t>::max())
    return fail("'id_slot' must be -1 or the number of a slot");
  request.slot = static_cast<std::uint32_t>(*slot);
  return {};
}

void write_limit(std::string_view field, const Request& request, Tokens limit,
                 std::vector<json::Edit>& edits) {
  const std::string number = std::to_string(limit.value);
  for (const std::string_view name : limit_fields) {
    const bool is_needed = name == field && request.limit_field != "max_completion_tokens";
    if (is_needed || !request.fields[name].empty()) edits.push_back({name, number});
  }
}

void write_max_tokens(const Request& request, Tokens limit, std::vector<json::Edit>& edits) {
  write_limit("max_tokens", request, limit, edits);
}

Result<Fields> read_sampling_object(std::string_view name, std::string_view object,
                                    Request& request) {
  if (!json::is_object(object)) return fail("'{}' must be an object", name);
  Fields fields = TRY(Fields::read(object));
  for (const std::string_view count : {"n", "beam_width"}) {
    const std::int64_t choices = std::max<std::int64_t>(TRY(fields.integer(count)).value_or(1), 1);
    request.choices = std::max(request.choices, static_cast<std::uint64_t>(choices));
  }
  return fields;
}

}  // namespace oomless::protocol
