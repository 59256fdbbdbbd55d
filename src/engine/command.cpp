#include "engine/command.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace oomless::engine {
namespace {

bool is_assignment(std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  return !name.empty() && name.size() < word.size() && std::ranges::all_of(name, is_in_identifier);
}

/// Programs that run another on this machine, with its files, its ports and its memory.
bool is_launcher(std::string_view word) {
  return is_assignment(word) ||
         is_one_of(base_name(word),
                   {"env", "nice", "ionice", "chrt", "taskset", "numactl", "prlimit", "stdbuf",
                    "nohup", "time", "uv", "tini", "dumb-init"});
}

bool is_python(std::string_view word) { return base_name(word).starts_with("python"); }

/// For `python [OPTIONS] -m MODULE`: the engine, and the number of words up to its own.
std::optional<std::pair<Kind, std::size_t>> kind_of_module(std::span<const std::string> arguments) {
  const auto option = std::ranges::find(arguments, "-m");
  if (option == arguments.end() || option + 1 == arguments.end()) return std::nullopt;
  const auto words = static_cast<std::size_t>(option - arguments.begin()) + 2;
  if (option[1].starts_with("vllm.entrypoints.")) return std::pair(Kind::vllm, words);
  if (option[1] == "sglang.launch_server") return std::pair(Kind::sglang, words);
  return std::nullopt;
}

void apply_launcher(std::span<const std::string> launcher, Environment& environment) {
  bool in_env = false;
  for (std::size_t i = 0; i < launcher.size(); ++i) {
    const std::string& word = launcher[i];
    if (is_assignment(word)) {
      const std::size_t equals = word.find('=');
      environment[word.substr(0, equals)] = word.substr(equals + 1);
    } else if (is_launcher(word)) {
      in_env = base_name(word) == "env";
    } else if (in_env && is_one_of(word, {"-", "-i", "--ignore-environment"})) {
      environment.clear();
    } else if (in_env && is_one_of(word, {"-u", "--unset"}) && i + 1 < launcher.size()) {
      environment.erase(launcher[++i]);
    } else if (in_env && word.starts_with("--unset=")) {
      environment.erase(word.substr(word.find('=') + 1));
    }
  }
}

}  // namespace

std::optional<Kind> kind_of_program(std::string_view word) {
  if (is_assignment(word) || contains(base_name(word), " -")) return std::nullopt;
  if (base_name(word).starts_with("llama-server")) return Kind::llama_cpp;
  if (is_one_of(base_name(word), {"ollama", "vllm", "sglang", "transformers"}))
    return *parse_kind(base_name(word));
  return std::nullopt;
}

std::string_view name_of(Kind kind) {
  constexpr std::array<std::string_view, 6> names{"llama.cpp", "ollama",       "vllm",
                                                  "sglang",    "transformers", "generic"};
  return names.at(static_cast<std::size_t>(kind));
}

Result<Kind> parse_kind(std::string_view name) {
  const std::string key = lower(name);
  if (is_one_of(key, {"llama.cpp", "llama-cpp", "llama_cpp", "llamacpp", "llama-server"})) {
    return Kind::llama_cpp;
  }
  if (key == "ollama") return Kind::ollama;
  if (key == "vllm") return Kind::vllm;
  if (key == "sglang") return Kind::sglang;
  if (key == "transformers") return Kind::transformers;
  if (key == "generic") return Kind::generic;
  return fail(
      "{} is not an engine that oomless knows: use llama.cpp, ollama, vllm, sglang, transformers "
      "or generic",
      in_quotes(name));
}

std::vector<std::string> Command::words() const {
  std::vector<std::string> all = launcher;
  all.push_back(program);
  all.insert(all.end(), arguments.begin(), arguments.end());
  return all;
}

std::vector<std::string> Command::words_without_secrets() const {
  std::vector<std::string> all = words();
  bool follows_secret_flag = false;
  for (std::size_t i = 0; i < all.size(); ++i) {
    std::string& word = all[i];
    const std::string name = word.substr(0, word.find('='));
    const std::string key = letters_and_digits(name);
    const bool is_secret_flag =
        name.starts_with('-') && (key.ends_with("apikey") || key.ends_with("password") ||
                                  is_one_of(key, {"hft", "hftoken"}));
    const bool is_secret_variable =
        i < launcher.size() && (contains(name, "KEY") || contains(name, "TOKEN") ||
                                contains(name, "SECRET") || contains(name, "PASSWORD"));
    if (follows_secret_flag && !word.starts_with("--")) {
      word = "***";
      follows_secret_flag = kind == Kind::vllm;  // It takes several keys after one flag.
      continue;
    }
    follows_secret_flag = is_secret_flag && name == word;
    word = name != word && (is_secret_flag || is_secret_variable) ? fmt::format("{}=***", name)
                                                                  : without_credentials(word);
  }
  return all;
}

std::optional<std::string> Command::variable(std::string_view name) const {
  const auto found = environment.find(name);
  return found == environment.end() ? std::nullopt : std::optional(found->second);
}

void Command::set_variable(const std::string& name, const std::optional<std::string>& value) {
  const auto sets_it = [&](const std::string& word) { return word.starts_with(name + "="); };
  std::erase_if(launcher, sets_it);
  if (!value) {
    environment.erase(name);
    launcher.insert(launcher.begin(), {"env", "-u", name});
    return;
  }
  environment[name] = *value;
  const bool ends_in_env =
      !launcher.empty() && (is_assignment(launcher.back()) || launcher.back() == "env");
  if (!ends_in_env) launcher.emplace_back("env");
  launcher.push_back(name + "=" + *value);
}

Result<Command> recognise(std::span<const std::string> words, Environment environment,
                          std::optional<Kind> kind) {
  if (words.empty()) return fail("no engine command follows --");
  auto program = words.begin();
  if (is_launcher(*program)) {
    program = std::ranges::find_if(
        words, [](const auto& w) { return kind_of_program(w) || is_python(w); });
    if (program == words.end()) program = std::ranges::find_if_not(words, is_launcher);
    if (program == words.end()) return fail("{} names no program", in_quotes(shell_join(words)));
  }
  const auto module =
      is_python(*program) ? kind_of_module({program + 1, words.end()}) : std::nullopt;
  if (!kind) kind = module ? module->first : kind_of_program(*program);
  if (!kind && contains(*program, " -")) {
    return fail("the engine command is one quoted word: remove the quotes around it");
  }
  if (!kind) {
    return fail(
        "{} is not an engine that oomless knows (llama-server, ollama, vllm, sglang, "
        "transformers). If it is one under another name, add --engine",
        in_quotes(*program));
  }
  Command command{*kind, {words.begin(), program}, *program, {program + 1, words.end()}};
  command.engine = all_engines()[static_cast<std::size_t>(*kind)];
  command.preamble = module ? module->second : 0;
  if (runs_on_python(command.kind) && command.preamble < command.arguments.size() &&
      command.arguments[command.preamble] == "serve") {
    ++command.preamble;
  }
  if (!command.launcher.empty() && is_assignment(command.launcher.front())) {
    command.launcher.insert(command.launcher.begin(), "env");
  }
  apply_launcher(command.launcher, environment);
  command.environment = std::move(environment);
  return command;
}

}  // namespace oomless::engine
