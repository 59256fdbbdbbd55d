#include "engine/llama_cpp/bodies/grammar_cost.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::engine::llama_cpp {
namespace {

// Fitted on b9222 (bench/bodies.py).
constexpr Bytes each_rule{512};
constexpr Bytes each_rule_name_byte{4};
constexpr Bytes each_repeated_character{32};

/// Any optional property may follow any earlier one.
constexpr Bytes each_property_pair{768};

/// The engine refuses more.
constexpr std::uint64_t most_repetitions = 2000;

/// The engine's parsers recurse into each group, and so can overflow its stack.
constexpr std::size_t deepest_group = 256;

/// A repetition is a rule that is named after the one that it is in, and copies its operand.
Bytes repetitions(std::uint64_t count, std::uint64_t name_size, std::uint64_t operand_size) {
  return (each_rule + each_rule_name_byte * name_size + each_repeated_character * operand_size) *
         std::min(count, most_repetitions);
}

/// Of the start of `text`, up to and with an `end` that is not escaped.
std::size_t size_through(std::string_view text, char end) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != end) at += text[at] == '\\' ? 2U : 1U;
  return std::min(at + 1, text.size());
}

/// Of `{m,n}`.
std::uint64_t largest_bound(std::string_view bounds) {
  std::uint64_t largest = 1;
  std::uint64_t number = 0;
  for (const char c : bounds) {
    number = is_digit(c) ? number * 10 + static_cast<std::uint64_t>(c - '0') : 0;
    number = std::min(number, most_repetitions);
    largest = std::max(largest, number);
  }
  return largest;
}

/// Of the symbol or the operator that `text` starts with.
std::size_t symbol_size(std::string_view text, bool is_gbnf) {
  const auto is_in_name = [](char c) { return is_in_identifier(c) || c == '-'; };
  const char first = text.front();
  if (first == '[') return size_through(text, ']');
  if (first == '{') return size_through(text, '}');
  if (!is_gbnf) return first == '\\' ? std::min<std::size_t>(2, text.size()) : 1;
  if (first == '"') return size_through(text, '"');
  if (first == '#') return std::min(text.find_first_of("\r\n"), text.size());
  const auto name = std::ranges::find_if_not(text, is_in_name) - text.begin();
  return std::max<std::size_t>(static_cast<std::size_t>(name), 1);
}

/// GBNF and regular expressions group and repeat alike.
Bytes pattern_expansion(std::string_view text, bool is_gbnf, std::uint64_t name_size) {
  Bytes total;
  std::uint64_t operand = 0;
  for (std::size_t depth = 0; !text.empty();) {
    const std::string_view symbol = text.substr(0, symbol_size(text, is_gbnf));
    text.remove_prefix(symbol.size());
    const char first = symbol.front();
    if (contains("*+?{", symbol.substr(0, 1))) {
      const std::uint64_t count = largest_bound(symbol);
      total += repetitions(count, name_size, operand);
      operand = (Bytes{operand + 1} * count).value;  // A further operator repeats all of that.
    } else if (first == '(') {
      if (++depth > deepest_group) return Bytes::max();
      total += repetitions(1, name_size, 0);
    } else if (first == ')') {
      depth -= depth > 0 ? 1 : 0;
      operand = 1;
    } else if (first == '"' || first == '[') {
      operand = symbol.size();
    } else if (!contains(" \t\r\n#", symbol.substr(0, 1))) {
      name_size = std::max<std::uint64_t>(name_size, symbol.size());
      operand = 1;
    }
  }
  return total;
}

/// An object or an array that the lexer is in.
struct SchemaLevel {
  std::uint64_t path_size = 0;  ///< Rules are named after the path to them.
  bool lists_properties = false;
  std::uint64_t members = 0;
};

}  // namespace

Bytes grammar_expansion(std::string_view grammar) {
  return pattern_expansion(grammar, /*is_gbnf=*/true, 0);
}

Bytes schema_expansion(std::string_view value) {
  using Kind = json::Lexer::Kind;
  Bytes total;
  std::vector<SchemaLevel> levels(1);
  std::string name;
  for (json::Lexer lexer(value); lexer.next();) {
    levels.resize(lexer.depth() + 1);
    SchemaLevel& level = levels.back();
    if (lexer.kind() == Kind::name) {
      name = json::to_text(lexer.text());
      total += each_rule_name_byte * level.path_size;
      if (level.lists_properties) total += each_property_pair * (2 * level.members++);
      continue;
    }
    if (lexer.kind() == Kind::open) {
      levels.push_back({level.path_size + name.size(), name == "properties"});
    } else if (is_one_of(name, {"minLength", "maxLength", "minItems", "maxItems"})) {
      total += repetitions(json::to_count(lexer.text()).value_or(0), level.path_size, 1);
    } else if (is_one_of(name, {"pattern", "value"})) {  // The second is a lazy grammar's trigger.
      total += pattern_expansion(json::to_text(lexer.text()), /*is_gbnf=*/false, level.path_size);
    }
    name.clear();
  }
  return total;
}

}  // namespace oomless::engine::llama_cpp
