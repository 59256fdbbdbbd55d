#include "engine/settings_list.h"

#include <algorithm>

#include "base/text.h"

namespace oomless::engine {
namespace {

/// A longer value is a template or a grammar, which is the user's own text.
constexpr std::size_t longest_value = 80;

bool has_no_bearing(std::string_view name) {
  std::string words = lower(without_dashes(name));
  if (is_one_of(words, {"model", "model-path", "model-url", "hf-repo", "hf-file", "hf-token",
                        "served-model-name", "host"}))
    return true;
  std::ranges::replace(words, '_', '-');
  return std::ranges::any_of(split(words, '-'),
                             [](std::string_view word) {
                               return lists_word(
                                   "port prefix key keys secret password ssl log logging verbose "
                                   "verbosity debug metrics alias origins",
                                   word);
                             }) &&
         !contains(words, "caching");
}

}  // namespace

Result<Environment> list_settings(const Command& command, Library& library) {
  Environment settings = TRY(command.engine->settings(command, library));
  std::erase_if(settings, [](const auto& entry) { return has_no_bearing(entry.first); });
  for (auto& [name, value] : settings)
    value = value.size() > longest_value ? "digest " + digest(value)
                                         : printable(without_credentials(value));
  return settings;
}

Result<Command> with_setting(Command command, const std::string& name, const std::string& value) {
  if (without_dashes(name).empty()) return fail("a setting needs a name");
  if (!name.starts_with('-') && contains(name, "_") && lower(name) != name) {
    command.set_variable(name, value);
    return command;
  }
  const Engine& engine = *command.engine;
  return engine.with_flag(std::move(command), name, value);
}

std::string_view without_dashes(std::string_view flag) {
  return flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
}

Environment variables_with_prefix(const Command& command, std::string_view prefix) {
  Environment variables = command.environment;
  std::erase_if(variables,
                [&](const auto& entry) { return !lower(entry.first).starts_with(prefix); });
  return variables;
}

}  // namespace oomless::engine
