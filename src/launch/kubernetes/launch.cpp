#include "launch/kubernetes/launch.h"

#include <algorithm>

#include "base/text.h"

namespace oomless::kube {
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

Result<std::vector<Launch>> launches_of(std::vector<std::string> words,
                                        const Container& container) {
  std::vector<Launch> launches;
  std::vector<Launch> pending;
  if (!words.empty()) pending.push_back({std::move(words), container.variables});
  for (int scripts = 0; !pending.empty();) {
    Launch launch = std::move(pending.back());
    pending.pop_back();
    const std::optional<Script> script = script_of(launch.words, container.files);
    if (!script) {
      launches.push_back(std::move(launch));
      continue;
    }
    if (++scripts > max_scripts) return fail("it runs over the limit of {} scripts", max_scripts);
    const std::vector<Launch> inside =
        TRY(read_script(script->text, launch.variables, script->parameters));
    pending.insert(pending.end(), inside.rbegin(), inside.rend());
  }
  return launches;
}

}  // namespace oomless::kube
