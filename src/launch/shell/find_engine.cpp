#include "launch/shell/find_engine.h"

#include <algorithm>

#include "base/text.h"

namespace oomless::launch::shell {
namespace {

using engine::Words;

/// The last words of the names of variables that have no bearing on memory.
constexpr std::string_view harmless_variables = "KEY TOKEN HOST PORT IP ALIAS THREADS LEVEL";

/// Not a benchmark, an installer or a download that happens to have the engine's name in it.
bool starts_server(const engine::Command& command) {
  const auto only_prints = [](const std::string& word) {
    return is_one_of(word, {"--version", "--help"});
  };
  return std::ranges::none_of(command.arguments, only_prints) &&
         command.engine->starts_server(command);
}

void name_unknown_arguments(const Variables& variables, Launch& launch) {
  const Words& arguments = launch.command.arguments;
  const engine::Traits& traits = launch.command.engine->traits();
  std::string flag(traits.positional_flag);
  for (const std::string& word : std::span(arguments).subspan(launch.command.preamble)) {
    const bool is_flag = word.starts_with('-');
    if (is_flag) flag = word.substr(0, word.find('='));
    const std::string key = letters_and_digits(flag);
    const bool is_replaced =
        !launch.command.assumed.model.empty() && lists_word(traits.model_flags, key);
    const std::optional<std::string> what = variables.unknown_in(word);
    if (what && !is_replaced && !lists_word(traits.harmless_flags, key)) {
      launch.unknown.push_back(flag.empty() || contains(flag, "$(")
                                   ? "an argument from " + *what
                                   : fmt::format("{} from {}", printable(flag), *what));
    }
    if (!is_flag || word != flag) flag.clear();
  }
}

void name_unknown_variables(const Variables& variables, Launch& launch) {
  const engine::Traits& traits = launch.command.engine->traits();
  const std::string_view prefix = traits.variable_prefix;
  for (const auto& [name, value] : launch.command.environment) {
    const std::optional<std::string> what = variables.unknown_in(value);
    const bool is_own = !prefix.empty() && name.starts_with(prefix);
    if (!what || !(is_own || name == "CUDA_VISIBLE_DEVICES")) continue;
    const bool is_replaced =
        is_own && !launch.command.assumed.model.empty() &&
        lists_word(traits.model_flags, letters_and_digits(name.substr(prefix.size())));
    if (is_replaced || lists_word(harmless_variables, split(name, '_').back())) continue;
    launch.unknown.push_back(what->starts_with(name + ",")
                                 ? "the variable " + *what
                                 : fmt::format("{} from {}", printable(name), *what));
  }
  const Words unread = traits.is_sized_by_variables ? variables.unread_others : variables.unread();
  if (!unread.empty()) {
    launch.findings.push_back({"variables_not_read", Severity::note,
                               fmt::format("The variables of {} are taken not to bear on memory.",
                                           join(unread, " and "))});
  }
  if (!traits.is_sized_by_variables) return;
  for (const std::string& source : variables.unread_config_maps) {
    launch.unknown.push_back(fmt::format("the variables of {}, which is not in the input", source));
  }
}

/// A runtime does not split a list's items, as a shell would split a line.
Result<> check_words_apart(const Words& words, bool is_engine) {
  for (const std::string& word : words) {
    const std::string first = word.substr(0, word.find(' '));
    const bool is_joined = &word == words.data()
                               ? engine::engine_of_program(first) != nullptr
                               : is_engine && first.starts_with("--") && !contains(first, "=");
    if (is_joined && first != word) {
      return fail("{} and what follows it are one word: make each an item of the list",
                  in_quotes(first));
    }
  }
  return {};
}

/// A line that lacks its backslash, or is indented in a folded scalar, ends the command.
void note_lost_flags(const SimpleCommand& next, Launch& launch) {
  const std::string& first = next.words.front();
  if (!first.starts_with('-')) return;
  launch.findings.push_back(
      {"flags_not_passed", Severity::warning,
       fmt::format("The script's line that starts with {} is a command of its own, so the engine "
                   "does not get those flags.",
                   in_quotes(first.substr(0, first.find('='))))});
}

}  // namespace

Words take_gateway(Words& words) {
  const auto is_oomless = [](const std::string& word) { return base_name(word) == "oomless"; };
  const auto first = std::ranges::find_if(words, is_oomless);
  const auto dashes = std::find(first, words.end(), "--");
  if (dashes == words.end() || first[1] != "serve") return {};
  Words gateway(first, dashes);
  words.erase(first, dashes + 1);
  return gateway;
}

Result<std::optional<Launch>> find_engine(std::span<const SimpleCommand> commands,
                                          const std::string& model,
                                          const engine::Engine* taken_for) {
  std::optional<Launch> launch;
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const Variables& variables = commands[i].variables;
    const bool is_last = i + 1 == commands.size();
    Words words = commands[i].words;
    Words gateway = take_gateway(words);
    Result<engine::Command> command = engine::recognise(words, variables.values, taken_for);
    TRY(check_words_apart(words, command.has_value()));
    if (!command || !(taken_for != nullptr ? is_last : starts_server(*command))) continue;
    if (launch) {
      if (launch->command.arguments == command->arguments) continue;
      launch->unknown.emplace_back("a script with several engine commands");
      break;
    }
    command->assumed.model = model;
    launch = Launch{.command = std::move(*command), .gateway = std::move(gateway), .part = i};
    name_unknown_arguments(variables, *launch);
    name_unknown_variables(variables, *launch);
    if (!is_last) note_lost_flags(commands[i + 1], *launch);
  }
  return launch;
}

bool lacks_model(const Launch& launch) {
  return launch.command.engine->traits().serves_any_model() && launch.command.assumed.model.empty();
}

void find_pulled_model(std::span<const SimpleCommand> commands, const Variables& variables,
                       Launch& launch) {
  const engine::Engine& engine = *launch.command.engine;
  std::string& model = launch.command.assumed.model;
  for (const SimpleCommand& command : commands) {
    if (model.empty()) model = engine.model_pulled_by(command.words);
  }
  if (model.empty() || variables.unknown_in(model)) {
    launch.unknown.push_back(
        fmt::format("the model that {} will load: name it with --model", engine.traits().title));
  }
}

}  // namespace oomless::launch::shell
