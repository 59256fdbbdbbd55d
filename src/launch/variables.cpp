#include "launch/variables.h"

#include <algorithm>

#include "base/text.h"

namespace oomless::launch {

void Variables::set_unknown(const std::string& name, std::string origin) {
  values[name] = fmt::format("$({})", name);
  origins[name] = std::move(origin);
}

std::optional<std::string> Variables::find(std::string_view name) const {
  const auto found = values.find(name);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> Variables::unread() const {
  std::vector<std::string> all = unread_config_maps;
  all.insert(all.end(), unread_others.begin(), unread_others.end());
  return all;
}

Result<std::string> Variables::expand(std::string_view text) const {
  std::string result;
  while (!text.empty()) {
    const std::size_t close = text.starts_with("$(") ? text.find(')') : std::string_view::npos;
    if (close == std::string_view::npos) {
      result += text.front();
      text.remove_prefix(text.starts_with("$$") ? 2 : 1);
    } else {
      result += find(text.substr(2, close - 2)).value_or(std::string(text.substr(0, close + 1)));
      text.remove_prefix(close + 1);
    }
    if (result.size() > max_word) return fail("a value is over the limit of {} bytes", max_word);
  }
  return result;
}

std::optional<std::string> Variables::unknown_in(std::string_view word) const {
  const std::size_t open = word.find("$(");
  const std::size_t close = word.find(')', open);
  if (close == std::string_view::npos) return std::nullopt;
  const std::string_view name = word.substr(open + 2, close - open - 2);
  if (const auto origin = origins.find(name); origin != origins.end()) {
    return fmt::format("{}, which is {}", printable(name), origin->second);
  }
  if (!std::ranges::all_of(name, is_in_identifier)) return "a value that the shell computes";
  if (unread().empty()) return fmt::format("{}, which the manifest does not set", name);
  return fmt::format("{}, which may come from {}", name, join(unread(), " or "));
}

}  // namespace oomless::launch
