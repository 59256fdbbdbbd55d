#include "cli/serve/config_file.h"

#include <algorithm>

#include "base/text.h"
#include "base/yaml.h"

namespace oomless::cli {
namespace {

using Shape = yaml::Node::Type;

Result<std::vector<std::string>> values_of(const yaml::Node& node, bool may_be_list) {
  if (node.type() == Shape::scalar) return std::vector{node.text()};
  if (!may_be_list || node.type() != Shape::list)
    return fail("it needs {}", may_be_list ? "a value, or a list of them" : "one value");
  std::vector<std::string> values;
  for (const yaml::Node& item : TRY(node.items())) {
    if (item.type() != Shape::scalar) return fail("its list has to hold plain values");
    values.push_back(item.text());
  }
  return values;
}

Result<> apply_value(const Option& option, const yaml::Node& node) {
  for (const std::string& value : TRY(values_of(node, option.repeats))) {
    if (option.placeholder.empty() && node.is_false()) continue;
    if (option.placeholder.empty() && !node.is_true()) return fail("it has to be true or false");
    TRY(option.take(value));
  }
  return {};
}

}  // namespace

Result<ConfigFile> apply_config(const std::string& text, std::span<const Option> options,
                                const std::set<std::string_view>& already) {
  const std::vector<yaml::Node> documents = TRY(yaml::read_documents(text));
  if (documents.size() != 1 || documents.front().type() != Shape::map)
    return fail("it has to hold lines of the form `option: value`, in one document");
  ConfigFile config;
  std::set<std::string> seen;
  for (const auto& [key, value] : TRY(documents.front().fields())) {
    std::string name = "--" + lower(key);
    std::ranges::replace(name, '_', '-');
    const std::string place =
        (value ? value.place() + ": " : "") + in_quotes(key.substr(0, key.find_first_of(":= ")));
    if (key.find_first_of(":= ") != std::string::npos)  // The rest may be a secret.
      return fail("{} needs a colon and a space before its value", place);
    if (!seen.insert(name).second) return fail("{} is given twice", place);
    if (name == "--command") {
      if (value.type() != Shape::list) return fail("{} has to be a list of words", place);
      config.command = TRY(at(place, values_of(value, /*may_be_list=*/true)));
      continue;
    }
    const auto option = std::ranges::find(options, name, &Option::name);
    if (option == options.end()) {
      const auto nearest = std::ranges::min_element(
          options, {}, [&](const Option& one) { return edit_distance(name, one.name); });
      return fail("{} is not an option. Did you mean {}?", place, nearest->name.substr(2));
    }
    if (!already.contains(option->name)) TRY(at(place, apply_value(*option, value)));
    if (name.starts_with("--api-key") && value.type() == Shape::list && TRY(value.items()).empty())
      config.empty_keys = place;
  }
  return config;
}

}  // namespace oomless::cli
