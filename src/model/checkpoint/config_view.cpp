#include "model/checkpoint/config_view.h"

#include <algorithm>

#include "base/input.h"
#include "base/text.h"

namespace oomless::model {
namespace {

constexpr std::size_t max_json_depth = 64;

/// Contexts are the only figures beyond a few million. Products of two such still fit 64 bits.
constexpr double max_config_number = 0x1p31;

/// Turns the bare words that Python writes for what JSON has no number for into `0`.
std::string without_bare_words(std::string text) {
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quoted && c == '\\') {
      ++i;
    } else if (c == '"') {
      quoted = !quoted;
    } else if (!quoted && (c == 'N' || c == 'I')) {
      const std::string_view word = c == 'N' ? "NaN" : "Infinity";
      if (text.compare(i, word.size(), word) == 0)
        text.replace(i, word.size(), "0" + std::string(word.size() - 1, ' '));
    }
  }
  return text;
}

}  // namespace

Result<nlohmann::json> parse_object(std::string_view text) try {
  if (trim(text).empty()) return fail("the file is empty");
  TRY(check_json_size(text, max_json_depth));
  nlohmann::json object = nlohmann::json::parse(without_bare_words(std::string(text)));
  if (!object.is_object()) return fail("it is not a JSON object");
  return object;
} catch (const nlohmann::json::exception& error) {
  const std::string_view what = error.what();
  return fail("{}{}",
              printable(what.substr(what.find("] ") + 2, what.find(';') - what.find("] ") - 2)),
              if_cut_short(text));
}

const nlohmann::json& ConfigView::any(Names names) const {
  static const nlohmann::json none;
  for (const std::string_view name : names) {
    const auto found = object_.find(name);
    if (found != object_.end() && !found->is_null()) return *found;
  }
  return none;
}

std::optional<std::uint64_t> ConfigView::count(Names names) const {
  const nlohmann::json& value = any(names);
  if (value.is_null()) return std::nullopt;
  if (value.is_number() && value >= 0 && value <= max_config_number) {
    return static_cast<std::uint64_t>(value.get<double>());
  }
  if (status_) status_ = fail("'{}' is not a number from 0 to 2^31", *names.begin());
  return std::nullopt;
}

std::uint64_t ConfigView::required(Names names) const {
  const std::uint64_t value = count(names).value_or(0);
  if (value == 0 && status_) status_ = fail("'{}' is missing or zero", *names.begin());
  return std::max<std::uint64_t>(value, 1);
}

std::optional<bool> ConfigView::flag(Names names) const {
  const nlohmann::json& value = any(names);
  return value.is_boolean() ? std::optional(value.get<bool>()) : std::nullopt;
}

std::string ConfigView::text(Names names) const {
  const nlohmann::json& value = any(names);
  return value.is_string() ? value.get<std::string>() : "";
}

bool ConfigView::lists(std::string_view name, std::uint64_t number) const {
  const nlohmann::json& list = any({name});
  return list.is_array() && std::find(list.begin(), list.end(), number) != list.end();
}

}  // namespace oomless::model
