#include "base/json_text.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include <nlohmann/json.hpp>
#include <simdjson.h>

#include "base/input.h"
#include "base/json_string.h"
#include "base/text.h"

namespace oomless::json {
namespace {

/// The parser's buffers are several times the text. Those for longer texts are not kept.
constexpr std::size_t kept_parser_bytes = std::size_t{1} << 20U;

constexpr std::size_t long_string = 256;

bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

/// Passes white space, and `separator`.
void skip_space(std::string_view& text, char separator = ' ') {
  while (!text.empty() && (text.front() == separator || is_space(text.front())))
    text.remove_prefix(1);
}

/// Most strings end within two words, where a call of the C library costs more than the search.
std::size_t next_quote(std::string_view text, std::size_t at) {
  constexpr std::uint64_t ones = 0x0101010101010101;
  for (int words = 0; std::endian::native == std::endian::little && words < 2; ++words) {
    std::uint64_t word = 0;
    if (at + sizeof word > text.size()) break;
    std::memcpy(&word, text.data() + at, sizeof word);
    word ^= ones * '"';
    if (const std::uint64_t zeros = (word - ones) & ~word & ones * 0x80)
      return at + static_cast<std::size_t>(std::countr_zero(zeros)) / 8;
    at += sizeof word;
  }
  return text.find('"', at);
}

/// The position after the string at `start`, where that is short and has no quote inside.
[[gnu::always_inline]] inline std::optional<std::size_t> after_short_string(std::string_view text,
                                                                            std::size_t start) {
  const std::size_t quote = next_quote(text.substr(0, start + long_string), start + 1);
  if (quote == std::string_view::npos || text[quote - 1] == '\\') return std::nullopt;
  return quote + 1;
}

std::size_t after_string(std::string_view text, std::size_t start, Shortcuts shortcuts) {
  if (const auto end = after_short_string(text, start)) return *end;
  const auto known = std::ranges::lower_bound(shortcuts, &text[start], {}, &std::string_view::data);
  return known != shortcuts.end() && known->data() == &text[start]
             ? start + known->size()
             : end_of_string(text, start).position;
}

struct Extent {
  std::size_t size = 0;
  std::size_t depth = 0;
};

/// Of the value that `text` starts with.
Extent measure(std::string_view text, Shortcuts shortcuts = {}) {
  if (is_string(text)) return {after_string(text, 0, shortcuts)};
  if (!is_array(text) && !is_object(text)) {
    const auto ends_it = [](char c) { return c == ',' || c == ']' || c == '}' || is_space(c); };
    return {static_cast<std::size_t>(std::ranges::find_if(text, ends_it) - text.begin())};
  }
  Extent extent;
  std::size_t depth = 0;
  do {
    const char c = text[extent.size];
    extent.size = c == '"' ? after_string(text, extent.size, shortcuts) : extent.size + 1;
    if (c == '[' || c == '{') extent.depth = std::max(extent.depth, ++depth);
    if (c == ']' || c == '}') --depth;
  } while (depth > 0 && extent.size < text.size());
  return extent;
}

std::string_view take_value(std::string_view& text, Shortcuts shortcuts) {
  const std::string_view value = text.substr(0, measure(text, shortcuts).size);
  text.remove_prefix(value.size());
  return value;
}

}  // namespace

Result<> validate(std::string_view text) {
  skip_space(text);
  if (text.empty()) return fail("it is empty");
  thread_local simdjson::dom::parser kept;
  simdjson::dom::parser once;
  simdjson::dom::parser& parser = text.size() <= kept_parser_bytes ? kept : once;
  if (parser.capacity() < text.size())
    require(parser.allocate(text.size(), max_depth) == simdjson::SUCCESS,
            "a body's parser can be allocated");
  const simdjson::error_code error = parser.parse(text.data(), text.size()).error();
  if (error == simdjson::SUCCESS) return {};
  if (measure(text).depth > max_depth) return fail("it is nested more than {} deep", max_depth);
  if (error == simdjson::UTF8_ERROR) return fail("it is not UTF-8");
  // simdjson refuses integers beyond 64 bits, which JSON and the engines allow.
  if (nlohmann::json::accept(text) && !contains(text, std::string_view("\0", 1))) return {};
  return fail("it is not well-formed JSON{}", if_cut_short(text));
}

Result<Survey> survey(std::string_view text) {
  Survey result;
  std::vector<std::string_view>& strings = result.long_strings;
  std::string outline;  // The text, with those strings emptied.
  std::size_t copied = 0;
  for (std::size_t start = text.find('"'); start != std::string_view::npos;) {
    const std::optional<std::size_t> soon = after_short_string(text, start);
    const StringEnd end = soon ? StringEnd{*soon, false} : end_of_string(text, start);
    const std::string_view found = text.substr(start, end.position - start);
    if (found.size() >= long_string && end.is_sound &&
        (end.is_ascii || simdjson::validate_utf8(found))) {
      result.is_ascii &= end.is_ascii;
      if (strings.empty()) outline.reserve(long_string);
      strings.push_back(found);
      outline.append(text.substr(copied, start - copied)).append("\"\"");
      copied = end.position;
    }
    start = text.find('"', end.position);
  }
  const std::string_view rest = strings.empty() ? text : outline.append(text.substr(copied));
  TRY(validate(rest));
  result.is_ascii &= count_high_bytes(rest) == 0;
  return result;
}

Items::Items(std::string_view container, Shortcuts shortcuts) : shortcuts_(shortcuts) {
  skip_space(container);
  is_object_ = is_object(container);
  if (is_object_ || is_array(container)) rest_ = container.substr(1);
}

// With its helpers inlined, it takes a third fewer instructions.
[[gnu::flatten]] bool Items::next() {
  skip_space(rest_, ',');
  if (is_object_) {
    if (!is_string(rest_)) return false;
    name_ = take_value(rest_, shortcuts_);
    skip_space(rest_, ':');
  }
  value_ = take_value(rest_, shortcuts_);
  return !value_.empty();
}

bool Items::has_name(std::string_view name) const {
  constexpr std::size_t longest_escape = 6;
  if (name_.size() < name.size() + 2 || name_.size() > name.size() * longest_escape + 2) {
    return false;
  }
  if (name_.size() == name.size() + 2) return name_.substr(1, name.size()) == name;
  return name_.find('\\') != std::string_view::npos && to_text(name_) == name;
}

bool Lexer::next() {
  skip_space(rest_, ',');
  if (rest_.empty() || depth_ > max_depth) return false;
  const char first = rest_.front();
  const bool opens = first == '[' || first == '{';
  if (opens || first == ']' || first == '}') {
    if (!opens && depth_ == 0) return false;
    kind_ = opens ? Kind::open : Kind::close;
    depth_ = opens ? depth_ + 1 : depth_ - 1;
    text_ = rest_.substr(0, 1);
    rest_.remove_prefix(1);
    return true;
  }
  text_ = take_value(rest_, {});
  skip_space(rest_);
  kind_ = rest_.starts_with(':') ? Kind::name : Kind::scalar;
  if (kind_ == Kind::name) rest_.remove_prefix(1);
  return true;
}

std::string_view member(std::string_view object, std::string_view name) {
  std::string_view found;
  for (Items items(object); items.next();) {
    if (items.has_name(name)) found = items.value();
  }
  return found == "null" ? std::string_view() : found;
}

bool is_number(std::string_view value) {
  return !value.empty() && (value.front() == '-' || is_digit(value.front()));
}

std::optional<std::int64_t> to_integer(std::string_view value) {
  constexpr double largest = 0x1p62;
  if (const auto small = parse_number<std::int32_t>(value)) return *small;
  const auto number = is_number(value) ? parse_number<double>(value) : std::nullopt;
  if (!number || *number != std::trunc(*number)) return std::nullopt;
  return static_cast<std::int64_t>(std::clamp(*number, -largest, largest));
}

std::optional<std::uint64_t> to_count(std::string_view value) {
  const std::optional<std::int64_t> number = to_integer(value);
  return number > 0 ? std::optional(static_cast<std::uint64_t>(*number)) : std::nullopt;
}

std::string to_text(std::string_view value) {
  if (!is_string(value) || value.size() < 2) return {};
  if (value.find('\\') == std::string_view::npos)
    return std::string(value.substr(1, value.size() - 2));
  auto parsed = nlohmann::json::parse(value, nullptr, /*allow_exceptions=*/false);
  return parsed.is_string() ? std::move(parsed.get_ref<std::string&>()) : std::string();
}

std::string quote(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string edited(std::string_view object, const std::vector<Edit>& edits) {
  constexpr std::size_t room_for_edits = 256;
  std::string result = "{";
  result.reserve(object.size() + room_for_edits);
  const auto append = [&](std::string_view quoted_name, std::string_view value) {
    if (result.size() > 1) result += ',';
    result.append(quoted_name).append(":").append(value);
  };
  for (Items items(is_object(trim(object)) ? object : ""); items.next();) {
    const auto replaces = [&](const Edit& edit) { return items.has_name(edit.name); };
    if (std::ranges::none_of(edits, replaces)) append(items.quoted_name(), items.value());
  }
  for (const Edit& edit : edits) {
    if (!edit.value.empty()) append(quote(edit.name), edit.value);
  }
  return result += '}';
}

}  // namespace oomless::json
