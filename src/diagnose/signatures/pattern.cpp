#include "diagnose/signatures/pattern.h"

#include <algorithm>
#include <array>

#include "base/quantity.h"
#include "base/text.h"

namespace oomless::diagnose {
namespace {

constexpr std::size_t longest_keyword = 24;
constexpr std::size_t max_slots = 6;

/// Between any two characters, a line may have been broken.
constexpr std::string_view line_break = R"((?:\n *)?)";
constexpr std::string_view spacing = R"((?:[\s"'`]|\\+[nt"'])*)";

std::string literal(std::string_view text) {
  std::string expression;
  for (const char c : text) {
    if (c == ' ') {
      expression += spacing;
    } else if (c == ':') {
      expression.append(spacing).append("[:=]");
    } else if (c == '^' || c == '$') {
      expression += c == '^' ? "^[ \t]*" : "$";
    } else {
      if (!expression.empty() && !expression.ends_with('*')) expression += line_break;
      expression += RE2::QuoteMeta({&c, 1});
    }
  }
  return expression;
}

/// What ends a pattern must not run on into the next line.
std::string slot(std::string_view name, bool is_enclosed) {
  const std::string_view gap = is_enclosed ? line_break : "";
  const std::string digits = fmt::format(R"(\d(?:{}\d)*)", gap);
  const std::string real = fmt::format(R"({0}(?:{1}\.{1}{0})?)", digits, gap);
  const std::string word = fmt::format(R"([^\s,;'"()\[\]\\](?:{}[^\s,;'"()\[\]\\])*)", gap);
  if (is_one_of(name, {"size", "free", "total"})) {
    return fmt::format(R"(({0}\s*(?:[kmgt]{1}i{1}b|[kmgt]{1}b|[kmgt]i?\b|bytes|b\b)))",
                       fmt::format(R"(\d(?:{0}[\d.])*)", line_break), line_break);
  }
  if (is_one_of(name, {"count", "bound"})) return fmt::format(R"(({0}(?:,\d\d\d)*))", digits);
  if (name == "share" || contains(name, ":")) return "(" + real + ")";
  if (name == "name") return "(" + word + ")";
  if (name == "+") return "[1-9]";
  return name == "#" ? real : word;
}

bool is_slot(std::string_view name) {
  return !contains(name, "|") &&
         is_one_of(name.substr(0, name.find(':')),
                   {"size", "free", "total", "count", "bound", "share", "name", "#", "+", "_"});
}

/// Logs write `GB`, `G` and `kB`, and mean powers of 1024.
std::optional<Bytes> read_size(std::string text) {
  if (const std::size_t unit = text.find_first_of("kmgtKMGT");
      unit < text.size() && !contains(text, "ytes"))
    text = text.substr(0, unit + 1) + "iB";
  const Result<Bytes> size = parse_size(text);
  return size ? std::optional(*size) : std::nullopt;
}

void fill(Fact& fact, std::string_view slot_name, std::string value) {
  const std::size_t colon = std::min(slot_name.find(':'), slot_name.size() - 1);
  const std::string_view name = slot_name.substr(0, slot_name.find(':'));
  std::erase_if(value, [](char c) { return c == '\n' || c == ' ' || c == ','; });
  const std::string with_unit = value + std::string(slot_name.substr(colon + 1));
  if (name == "size") fact.size = read_size(with_unit);
  if (name == "free") fact.free = read_size(with_unit);
  if (name == "total") fact.total = read_size(with_unit);
  if (name == "count") fact.count = parse_number<std::uint64_t>(value);
  if (name == "bound") fact.bound = parse_number<std::uint64_t>(value);
  if (name == "share") fact.share = parse_number<double>(value);
  if (name == "name") fact.name = std::move(value);
}

/// Fixed text and the insides of braces, by turns.
std::vector<std::string_view> parts_of(std::string_view spelling) {
  std::vector<std::string_view> parts;
  for (const std::string_view piece : split(spelling, '{')) {
    for (const std::string_view part : split(piece, '}')) parts.push_back(part);
  }
  return parts;
}

}  // namespace

RE2::Options byte_options(bool is_longest) {
  RE2::Options options(RE2::Latin1);
  options.set_longest_match(is_longest);
  return options;
}

Pattern::Pattern(std::string_view spelling) : expression_(translate(spelling), byte_options()) {
  require(expression_.ok() && slots_.size() <= max_slots, "a signature is well formed");
}

std::string Pattern::translate(std::string_view spelling) {
  const std::vector<std::string_view> parts = parts_of(spelling);
  std::string expression = "(?im)";
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string_view part = parts[i];
    if (i > 0 && !part.empty() && part != "$" && (i > 1 || !parts[0].empty()) &&
        !is_one_of(part, {"rest", "~"}) && parts[i - 1] != "~")
      expression += line_break;
    if (i % 2 == 0) {
      expression += literal(part);
    } else if (part == "~" || part == "rest") {
      expression += part == "~" ? ".*?" : ".*";
    } else if (part == "*") {
      expression += R"(.*?(?:\n.*?)??)";
    } else if (is_slot(part)) {
      const bool is_last = i + 2 == parts.size() && is_one_of(parts.back(), {"", "$"});
      expression += slot(part, !is_last && (i > 1 || !parts[0].empty()));
      if (part.size() > 1) slots_.push_back(part);
    } else {
      std::vector<std::string> choices;
      std::ranges::transform(split(part, '|'), std::back_inserter(choices), literal);
      expression += "(?:" + join(choices, "|") + ")";
    }
  }
  return expression;
}

std::vector<std::string> Pattern::keywords_of(std::string_view spelling) {
  const auto shortest = [](const std::vector<std::string>& keywords) {
    return std::ranges::min(keywords, {}, &std::string::size).size();
  };
  const std::vector<std::string_view> parts = parts_of(spelling);
  std::vector<std::string> best{""};
  std::vector<std::string> run{""};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i % 2 == 1 && !contains(parts[i], "|")) {
      run = {""};
      continue;
    }
    std::vector<std::string> longer;
    for (const std::string_view choice : split(parts[i], '|')) {
      std::string letters = lower(choice);
      std::erase_if(letters, [](char c) { return !is_letter(c); });
      for (const std::string& start : run)
        longer.push_back((start + letters).substr(0, longest_keyword));
    }
    std::ranges::sort(longer);
    run.assign(longer.begin(), std::unique(longer.begin(), longer.end()));
    if (shortest(run) > shortest(best)) best = run;
  }
  return best;
}

std::optional<Fact> Pattern::find(std::string_view text, std::size_t from, std::size_t to) const {
  std::array<re2::StringPiece, max_slots + 1> groups;
  const int count = static_cast<int>(slots_.size()) + 1;
  if (!expression_.Match(text, from, to, RE2::UNANCHORED, groups.data(), count))
    return std::nullopt;
  Fact fact{.begin = static_cast<std::size_t>(groups[0].data() - text.data())};
  fact.end = fact.begin + groups[0].size();
  for (std::size_t i = 0; i < slots_.size(); ++i)
    fill(fact, slots_[i], std::string(groups.at(i + 1)));
  return fact;
}

}  // namespace oomless::diagnose
