#include "protocol/fields.h"

#include <algorithm>

#include "base/text.h"

namespace oomless::protocol {
namespace {

constexpr std::size_t max_members = 256;

/// The members that bear on memory in some server. Parsers disagree on which of two they take, so
/// each may be given only once.
constexpr std::string_view size_fields =
    "messages prompt input content text input_ids documents texts query tools system max_tokens "
    "max_completion_tokens max_output_tokens n_predict n n_cmpl "
    "best_of id_slot stream logprobs top_logprobs n_probs prompt_logprobs echo lora "
    "return_progress verbose response_fields options sampling_params images "
    "truncate shift previous_response_id generation_config background";

/// Go's JSON parser matches names in any case, and takes the long s and the Kelvin sign for `s` and
/// `k`.
bool may_pass_for_size_field(std::string_view name) {
  return contains(name, "\u017F") || contains(name, "\u212A") ||
         (lower(name) != name && lists_word(size_fields, lower(name)));
}

std::string_view unless_null(std::string_view value) { return value == "null" ? "" : value; }

}  // namespace

Result<Fields> Fields::read(std::string_view object, bool ignores_case, json::Shortcuts shortcuts) {
  constexpr std::size_t usual_members = 8;
  if (object.size() > UINT32_MAX) return fail("The request has more than 4 GiB");
  Fields fields;
  fields.object_ = object.data();
  fields.members_.reserve(usual_members);
  for (json::Items items(object, shortcuts); items.next();) {
    if (fields.members_.size() == max_members)
      return fail("The request has more than {} members", max_members);
    const std::string_view quoted = items.quoted_name();
    const Member member{fields.span_of(quoted.substr(1, quoted.size() - 2)),
                        fields.span_of(items.value())};
    if (contains(quoted, "\\"))
      fields.decoded_names_.emplace_front(member.name.start, json::to_text(quoted));
    const std::string_view name = fields.name_of(member);
    if (ignores_case && may_pass_for_size_field(name))
      return fail("a member's name must be in lower case");
    if (fields.has(name) && lists_word(size_fields, name)) return fail("'{}' is given twice", name);
    fields.members_.push_back(member);
    fields.filter_ |= bit_of(name);
  }
  return fields;
}

Fields::Span Fields::span_of(std::string_view part) const {
  if (part.empty()) return {};
  return {static_cast<std::uint32_t>(part.data() - object_),
          static_cast<std::uint32_t>(part.size())};
}

std::string_view Fields::name_of(const Member& member) const {
  for (const auto& [start, decoded] : decoded_names_) {
    if (start == member.name.start) return decoded;
  }
  return text_of(member.name);
}

const Fields::Member* Fields::find(std::string_view name) const {
  const auto found =
      std::ranges::find_if(members_, [&](const Member& member) { return name_of(member) == name; });
  return found == members_.end() ? nullptr : &*found;
}

std::string_view Fields::first_value(std::string_view name) const {
  const Member* member = find(name);
  return member == nullptr ? "" : unless_null(text_of(member->value));
}

std::string_view Fields::last(std::string_view name) const {
  const auto found = std::find_if(members_.rbegin(), members_.rend(),
                                  [&](const Member& member) { return name_of(member) == name; });
  return found == members_.rend() ? "" : unless_null(text_of(found->value));
}

std::string_view Fields::first_of(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (const std::string_view value = (*this)[name]; !value.empty()) return value;
  }
  return {};
}

bool Fields::is_truthy(std::string_view value) {
  return !is_one_of(value, {"", "false", "0", "[]", "\"\""});
}

bool Fields::sets_any(std::string_view names) const {
  return std::ranges::any_of(members_, [&](const Member& member) {
    const std::string_view name = name_of(member);
    return is_set(name) && lists_word(names, name);
  });
}

Result<std::optional<std::int64_t>> Fields::integer(std::string_view name) const {
  const std::string_view value = (*this)[name];
  if (value.empty()) return std::nullopt;
  if (const auto number = json::to_integer(value)) return number;
  return fail("'{}' must be a whole number", name);
}

std::string Fields::edited(const std::vector<json::Edit>& edits) const {
  constexpr std::size_t room_for_edits = 256;
  std::size_t size = room_for_edits;
  for (const Member& member : members_)
    size += member.name.size + member.value.size + sizeof R"("":,)";
  std::string object = "{";
  object.reserve(size);
  for (const Member& member : members_) {
    if (std::ranges::find(edits, name_of(member), &json::Edit::name) != edits.end()) continue;
    object.append(object.size() > 1 ? ",\"" : "\"")
        .append(text_of(member.name))
        .append("\":")
        .append(text_of(member.value));
  }
  for (const json::Edit& edit : edits) {
    if (edit.value.empty()) continue;
    object.append(object.size() > 1 ? "," : "")
        .append(json::quote(edit.name))
        .append(":")
        .append(edit.value);
  }
  object += '}';
  return object;
}

}  // namespace oomless::protocol
