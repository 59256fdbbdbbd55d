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
  Fields fields;
  fields.members_.reserve(usual_members);
  for (json::Items items(object, shortcuts); items.next();) {
    if (fields.members_.size() == max_members)
      return fail("The request has more than {} members", max_members);
    const std::string_view name = fields.decode(items.quoted_name());
    if (ignores_case && may_pass_for_size_field(name))
      return fail("a member's name must be in lower case");
    if (fields.has(name) && lists_word(size_fields, name)) return fail("'{}' is given twice", name);
    fields.members_.push_back({name, items.quoted_name(), items.value()});
    fields.filter_ |= bit_of(name);
  }
  return fields;
}

std::string_view Fields::decode(std::string_view quoted_name) {
  if (!contains(quoted_name, "\\")) return quoted_name.substr(1, quoted_name.size() - 2);
  if (!decoded_names_) decoded_names_ = std::make_shared<std::forward_list<std::string>>();
  return decoded_names_->emplace_front(json::to_text(quoted_name));
}

const Fields::Member* Fields::find(std::string_view name) const {
  const auto found = std::ranges::find(members_, name, &Member::name);
  return found == members_.end() ? nullptr : &*found;
}

std::string_view Fields::first_value(std::string_view name) const {
  const Member* member = find(name);
  return member == nullptr ? "" : unless_null(member->value);
}

std::string_view Fields::last(std::string_view name) const {
  const auto found = std::ranges::find(members_.rbegin(), members_.rend(), name, &Member::name);
  return found == members_.rend() ? "" : unless_null(found->value);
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
    return is_set(member.name) && lists_word(names, member.name);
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
  for (const Member& member : members_) size += member.quoted_name.size() + member.value.size() + 2;
  std::string object = "{";
  object.reserve(size);
  const auto append = [&](std::string_view quoted_name, std::string_view value) {
    if (object.size() > 1) object += ',';
    object.append(quoted_name).append(":").append(value);
  };
  for (const Member& member : members_) {
    if (std::ranges::find(edits, member.name, &json::Edit::name) == edits.end())
      append(member.quoted_name, member.value);
  }
  for (const json::Edit& edit : edits) {
    if (!edit.value.empty()) append(json::quote(edit.name), edit.value);
  }
  object += '}';
  return object;
}

}  // namespace oomless::protocol
