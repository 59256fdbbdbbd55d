#include "engine/llama_cpp/arguments.h"

#include <algorithm>
#include <map>

#include "base/text.h"

namespace oomless::engine::llama_cpp {
namespace {

constexpr std::string_view variable_prefix = "LLAMA_ARG_";

struct Spelling {
  const Flag* flag;
  bool enables;
};

const Spelling* find_spelling(std::string word) {
  static const auto index = [] {
    std::map<std::string_view, Spelling> spellings;
    for (const Flag& flag : all_flags()) {
      for (const auto one : split(flag.spellings, ' ')) spellings[one] = {&flag, true};
      for (const auto one : split(flag.negations, ' ')) spellings[one] = {&flag, false};
    }
    spellings.erase("");
    return spellings;
  }();
  if (word.starts_with("--")) std::ranges::replace(word, '_', '-');
  const auto found = index.find(word);
  return found == index.end() ? nullptr : &found->second;
}

const Flag& flag_named(std::string_view name) {
  const Spelling* const spelling = find_spelling(std::string(name));
  require(spelling != nullptr, "the code asks only for flags of the table");
  return *spelling->flag;
}

bool is_truthy(std::string_view value) { return is_one_of(value, {"on", "enabled", "true", "1"}); }

/// The variable that turns a switch off, whatever its value.
std::string negating_variable(const Flag& flag) {
  if (flag.negations.empty() || !flag.variable.starts_with(variable_prefix)) return {};
  return fmt::format("{}NO_{}", variable_prefix, flag.variable.substr(variable_prefix.size()));
}

/// Splits at commas outside double quotes. Within quotes, two stand for one.
void append_items(std::string_view text, std::vector<std::string>& items) {
  items.emplace_back();
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ',' && !quoted) {
      items.emplace_back();
    } else if (quoted && text.substr(i).starts_with("\"\"")) {
      items.back() += text[++i];
    } else if (text[i] == '"' && (quoted || items.back().empty())) {
      quoted = !quoted;
    } else {
      items.back() += text[i];
    }
  }
}

Command without_words(Command command, const Flag& flag) {
  const Result<Arguments> arguments = Arguments::read(command);
  require(arguments.has_value(), "only a command that has been read is edited");
  // From the last, so that the positions of the others hold.
  for (std::size_t i = arguments->uses().size(); i-- > 0;) {
    const Arguments::Use* const use = &arguments->uses()[i];
    if (use->flag != &flag) continue;
    const auto first = command.arguments.begin() + static_cast<std::ptrdiff_t>(use->first_word);
    command.arguments.erase(first, first + static_cast<std::ptrdiff_t>(use->words));
  }
  return command;
}

}  // namespace

Result<Arguments> Arguments::read(const Command& command) {
  Arguments arguments;
  arguments.read_environment(command.environment);
  TRY(arguments.read_words(command.arguments));
  return arguments;
}

void Arguments::read_environment(const Environment& environment) {
  Environment unused;
  for (const auto& [name, value] : environment) {
    if (name.starts_with("LLAMA_") || name == "HF_TOKEN") unused.emplace(name, value);
  }
  for (const Flag& flag : all_flags()) {
    if (unused.empty()) break;
    const auto negation = unused.extract(negating_variable(flag));
    const auto variable = unused.extract(std::string(flag.variable));
    if (negation) {
      uses_.push_back({&flag, negation.key(), "", false});
    } else if (variable) {
      const bool on = flag.values > 0 || is_truthy(variable.mapped());
      if (on || !flag.negations.empty()) {
        uses_.push_back({&flag, variable.key(), variable.mapped(), on});
      }
    }
  }
  for (const auto& [name, value] : unused) {
    if (name.starts_with(variable_prefix)) unrecognised_.push_back(name);
  }
}

Result<> Arguments::read_words(const std::vector<std::string>& words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const Spelling* const spelling = find_spelling(word);
    if (spelling == nullptr) {
      const std::string name = word.substr(0, word.find('='));
      if (find_spelling(name) != nullptr) {
        return fail("llama-server does not read {0}=VALUE: write {0} VALUE", name);
      }
      unrecognised_.push_back(name);
      // What follows a flag of a later release is most likely its value.
      if (i + 1 < words.size() && word.starts_with('-') && !words[i + 1].starts_with('-')) ++i;
      continue;
    }
    const std::size_t values = spelling->flag->values;
    if (i + values >= words.size()) return fail("llama-server's {} needs a value", word);
    uses_.push_back(
        {spelling->flag, word, values > 0 ? words[i + 1] : "", spelling->enables, i, values + 1});
    i += values;
    const std::vector<std::string_view> preset = split(preset_options(*spelling->flag), ' ');
    for (std::size_t p = 0; p + 1 < preset.size(); p += 2) {
      uses_.push_back({&flag_named(preset[p]), word, std::string(preset[p + 1])});
    }
  }
  return {};
}

const Arguments::Use* Arguments::last(std::string_view name) const {
  const Flag* const flag = &flag_named(name);
  const auto found =
      std::find_if(uses_.rbegin(), uses_.rend(), [&](const Use& use) { return use.flag == flag; });
  return found == uses_.rend() ? nullptr : &*found;
}

std::optional<std::string> Arguments::text(std::string_view name) const {
  const Use* const use = last(name);
  return use == nullptr ? std::nullopt : std::optional(use->value);
}

std::optional<bool> Arguments::enabled(std::string_view name) const {
  const Use* const use = last(name);
  return use == nullptr ? std::nullopt : std::optional(use->enabled);
}

Result<std::optional<std::int64_t>> Arguments::integer(std::string_view name) const {
  const Use* const use = last(name);
  if (use == nullptr) return std::nullopt;
  std::string_view digits = trim(use->value);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  if (const auto number = parse_number<std::int32_t>(digits)) return *number;
  const auto start =
      parse_number<std::int32_t>(digits.substr(0, digits.find_first_not_of("0123456789", 1)));
  if (!start)
    return fail("{} {}: not a whole number below 2^31", use->spelling, in_quotes(use->value));
  return fail("{} {}: llama-server would read this as {}; write the number in full", use->spelling,
              in_quotes(use->value), *start);
}

Result<std::optional<bool>> Arguments::on_or_off(std::string_view name) const {
  const Use* const use = last(name);
  if (use == nullptr || is_one_of(use->value, {"auto", "-1"})) return std::nullopt;
  if (is_truthy(use->value)) return true;
  if (is_one_of(use->value, {"off", "disabled", "false", "0"})) return false;
  return fail("{} takes on or off, and is followed by {}", use->spelling, in_quotes(use->value));
}

std::vector<std::string> Arguments::list(std::string_view name) const {
  const Flag* const flag = &flag_named(name);
  std::vector<std::string> items;
  for (const Use& use : uses_) {
    if (use.flag == flag) append_items(use.value, items);
  }
  std::erase(items, "");
  return items;
}

Command without(Command command, std::string_view name) {
  const Flag& flag = flag_named(name);
  for (const std::string& variable : {std::string(flag.variable), negating_variable(flag)}) {
    if (command.variable(variable)) command.set_variable(variable, std::nullopt);
  }
  return without_words(std::move(command), flag);
}

Command with(Command command, const std::vector<std::string>& words) {
  command = without_words(std::move(command), flag_named(words.front()));
  command.arguments.insert(command.arguments.end(), words.begin(), words.end());
  return command;
}

}  // namespace oomless::engine::llama_cpp
