#include "launch/shell/expand.h"

#include <algorithm>

#include "base/text.h"

namespace oomless::launch::shell {
namespace {

/// A script that starts itself would be read for ever.
constexpr int max_scripts = 16;

struct Script {
  std::string_view text;
  std::span<const std::string> parameters;
};

std::optional<Script> script_of(std::span<const std::string> words, const TextMap& files) {
  const auto word = std::ranges::find_if_not(words, [](const std::string& one) {
    return is_one_of(base_name(one), {"env", "tini", "dumb-init", "--"});
  });
  auto rest = std::span(word, words.end());
  bool is_inline = false;
  if (!rest.empty() && is_one_of(base_name(rest[0]), {"sh", "bash", "dash", "ash", "zsh"})) {
    for (rest = rest.subspan(1); !rest.empty() && rest[0].starts_with('-');) {
      const bool is_short = !rest[0].starts_with("--");
      is_inline = is_inline || (is_short && contains(rest[0], "c"));
      rest = rest.subspan(is_short && contains(rest[0], "o") && rest.size() > 1 ? 2 : 1);
    }
  }
  if (rest.empty()) return std::nullopt;
  if (is_inline) return Script{rest[0], rest.subspan(1)};
  const auto file = files.find(rest[0]);
  return file == files.end() ? std::nullopt : std::optional(Script{file->second, rest});
}

}  // namespace

Result<std::vector<SimpleCommand>> commands_started_by(SimpleCommand command,
                                                       const TextMap& files) {
  std::vector<SimpleCommand> commands;
  std::vector<SimpleCommand> pending;
  if (!command.words.empty()) pending.push_back(std::move(command));
  for (int scripts = 0; !pending.empty();) {
    command = std::move(pending.back());
    pending.pop_back();
    const std::optional<Script> script = script_of(command.words, files);
    if (!script) {
      commands.push_back(std::move(command));
      continue;
    }
    if (++scripts > max_scripts) return fail("it runs over the limit of {} scripts", max_scripts);
    std::vector<SimpleCommand> inside =
        TRY(read_script(script->text, command.variables, script->parameters));
    for (SimpleCommand& inner : inside) inner.spans.clear();
    pending.insert(pending.end(), inside.rbegin(), inside.rend());
  }
  return commands;
}

}  // namespace oomless::launch::shell
