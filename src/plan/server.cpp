#include "plan/server.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "engine/torch/flags.h"
#include "launch/kubernetes/launch.h"

namespace oomless::plan {
namespace {

using engine::Kind;
using Words = std::vector<std::string>;

/// An engine's own image, under any registry or mirror.
struct KnownImage {
  std::string_view name;
  Kind kind;
  std::string_view entrypoint;
  std::string_view default_arguments;
};

// SGLang's image has no entrypoint, so its arguments are mostly a whole command.
constexpr auto known_images = std::to_array<KnownImage>({
    {"vllm-openai", Kind::vllm, "vllm serve"},
    {"sglang", Kind::sglang, "python3 -m sglang.launch_server"},
    {"llama.cpp", Kind::llama_cpp, "/app/llama-server"},
    {"ollama", Kind::ollama, "ollama", "serve"},
});

/// Before this release vLLM's image starts the module, which takes no model without a flag.
constexpr int image_runs_vllm_serve = 1101;

// Flags and the ends of variables' names, as `letters_and_digits` spells them.
constexpr std::string_view model_flags = "m model modelpath hf hfr hfrepo hff hffile mu modelurl";
constexpr std::string_view flags_without_bearing =
    "apikey apikeyfile adminapikey hft hftoken host port servedmodelname a alias downloaddir "
    "distinitaddr noderank masteraddr masterport dataparalleladdress dataparallelrpcport rootpath "
    "sslkeyfile sslcertfile sslkeypassword chattemplate seed randomseed t threads tb threadsbatch "
    "threadshttp loglevel uvicornloglevel otlptracesendpoint";
constexpr std::string_view variables_without_bearing = "KEY TOKEN HOST PORT IP ALIAS THREADS LEVEL";

const KnownImage* image_of(const kube::Image& image) {
  const auto* const known =
      std::ranges::find(known_images, base_name(image.repository), &KnownImage::name);
  return known == known_images.end() ? nullptr : known;
}

/// `0.19.0` of `v0.19.0-cu130`, or `b9222` of `server-cuda-b9222`.
std::string release_in(std::string_view tag, Kind kind) {
  for (const std::string_view part : split(tag, '-')) {
    if (kind == Kind::llama_cpp) {
      if (part.starts_with('b') && parse_number<int>(part.substr(1))) return std::string(part);
      continue;
    }
    const std::string_view number = part.substr(part.starts_with('v') ? 1 : 0);
    const bool is_release = !number.empty() && is_digit(number.front()) && contains(number, ".");
    return std::string(is_release ? number : "");
  }
  return {};
}

Words words_in(std::string_view text) {
  const std::vector<std::string_view> pieces = split(text, ' ');
  return text.empty() ? Words() : Words(pieces.begin(), pieces.end());
}

/// The container's `command` and `args`, with what the image supplies for those that it lacks.
Words words_of(const kube::Container& container, std::optional<Kind> taken_for) {
  const KnownImage* image = image_of(container.image);
  if (taken_for) {
    const auto* const row = std::ranges::find(known_images, *taken_for, &KnownImage::kind);
    image = row == known_images.end() ? nullptr : row;
  }
  Words words = container.command;
  Words arguments = container.args;
  if (words.empty() && image != nullptr) {
    const bool has_flags_first = !arguments.empty() && arguments.front().starts_with('-');
    const auto release = engine::torch::parse_release(release_in(container.image.tag, image->kind));
    words = words_in(image->entrypoint);
    if (arguments.empty()) arguments = words_in(image->default_arguments);
    if (image->kind == Kind::vllm && has_flags_first && release && release < image_runs_vllm_serve)
      words = {"python3", "-m", "vllm.entrypoints.openai.api_server"};
    if (image->kind == Kind::sglang && !has_flags_first) words.clear();
    if (image->kind == Kind::llama_cpp && !taken_for &&
        !container.image.tag.starts_with("server")) {
      // The `full` image's first argument chooses a tool.
      if (arguments.empty() || !is_one_of(arguments.front(), {"--server", "-s"})) return {};
      arguments.erase(arguments.begin());
    }
  }
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

Words take_gateway(Words& words) {
  const auto is_oomless = [](const std::string& word) { return base_name(word) == "oomless"; };
  const auto first = std::ranges::find_if(words, is_oomless);
  const auto dashes = std::find(first, words.end(), "--");
  if (dashes == words.end() || first[1] != "serve") return {};
  Words gateway(first, dashes);
  words.erase(first, dashes + 1);
  return gateway;
}

/// Not `vllm bench`, `uv pip install vllm`, `ollama pull` or `llama-server --version`.
bool starts_server(const engine::Command& command) {
  const Words& arguments = command.arguments;
  if (std::ranges::any_of(arguments, [](auto& w) { return is_one_of(w, {"--version", "--help"}); }))
    return false;
  if (command.kind == Kind::ollama) return !arguments.empty() && arguments.front() == "serve";
  return command.kind == Kind::llama_cpp || command.preamble > 0;
}

/// Ollama's server names no model, but a script beside it often pulls one.
std::string pulled_model(const std::vector<kube::Launch>& launches) {
  for (const kube::Launch& launch : launches) {
    const Words& words = launch.words;
    if (words.size() > 2 && base_name(words[0]) == "ollama" && is_one_of(words[1], {"pull", "run"}))
      return words[2];
  }
  return {};
}

void name_unknown_arguments(const kube::Variables& variables, Server& server) {
  const Words& arguments = server.command.arguments;
  std::string flag = runs_on_python(server.command.kind) ? "--model" : "";
  for (const std::string& word : std::span(arguments).subspan(server.command.preamble)) {
    const bool is_flag = word.starts_with('-');
    if (is_flag) flag = word.substr(0, word.find('='));
    const std::string key = letters_and_digits(flag);
    const bool is_replaced = !server.command.assumed.model.empty() && lists_word(model_flags, key);
    const std::optional<std::string> what = variables.unknown_in(word);
    if (what && !is_replaced && !lists_word(flags_without_bearing, key)) {
      server.unknown.push_back(flag.empty() || contains(flag, "$(")
                                   ? "an argument from " + *what
                                   : fmt::format("{} from {}", printable(flag), *what));
    }
    if (!is_flag || word != flag) flag.clear();
  }
}

void name_unknown_variables(const kube::Variables& variables, Server& server) {
  const Kind kind = server.command.kind;
  const std::string_view prefix = kind == Kind::llama_cpp ? "LLAMA_ARG_"
                                  : kind == Kind::ollama  ? "OLLAMA_"
                                  : kind == Kind::sglang  ? "SGLANG_"
                                                          : "VLLM_";
  for (const auto& [name, value] : server.command.environment) {
    const std::optional<std::string> what = variables.unknown_in(value);
    if (!what || !(name.starts_with(prefix) || name == "CUDA_VISIBLE_DEVICES")) continue;
    const bool is_replaced =
        !server.command.assumed.model.empty() &&
        lists_word(model_flags, letters_and_digits(name.substr(prefix.size())));
    if (is_replaced || lists_word(variables_without_bearing, split(name, '_').back())) continue;
    server.unknown.push_back(what->starts_with(name + ",")
                                 ? "the variable " + *what
                                 : fmt::format("{} from {}", printable(name), *what));
  }
  // llama.cpp and Ollama take their memory settings from variables; the others hardly do.
  const Words unread = runs_on_python(kind) ? variables.unread() : variables.unread_others;
  if (!unread.empty()) {
    server.findings.push_back({"variables_not_read", Severity::note,
                               fmt::format("The variables of {} are taken not to bear on memory.",
                                           join(unread, " and "))});
  }
  if (runs_on_python(kind)) return;
  for (const std::string& source : variables.unread_config_maps) {
    server.unknown.push_back(fmt::format("the variables of {}, which is not in the input", source));
  }
}

/// The kubelet does not split a list's items, as a shell would split a line.
Result<> check_words_apart(const Words& words, bool is_engine) {
  for (const std::string& word : words) {
    const std::string first = word.substr(0, word.find(' '));
    const bool is_joined = &word == words.data()
                               ? engine::kind_of_program(first).has_value()
                               : is_engine && first.starts_with("--") && !contains(first, "=");
    if (is_joined && first != word) {
      return fail("{} and what follows it are one word: make each an item of the list",
                  in_quotes(first));
    }
  }
  return {};
}

/// A line that lacks its backslash, or is indented in a folded scalar, ends the command.
void note_lost_flags(const kube::Launch& next, Server& server) {
  const std::string& first = next.words.front();
  if (!first.starts_with('-')) return;
  server.findings.push_back(
      {"flags_not_passed", Severity::warning,
       fmt::format("The script's line that starts with {} is a command of its own, so the engine "
                   "does not get those flags.",
                   in_quotes(first.substr(0, first.find('='))))});
}

Result<std::optional<Server>> find_server(const kube::Workload& workload,
                                          const kube::Container& container,
                                          const std::string& model, std::optional<Kind> taken_for) {
  Words words = words_of(container, taken_for);
  const Words outer_gateway = take_gateway(words);
  std::vector<kube::Launch> launches = TRY(kube::launches_of(std::move(words), container));
  std::optional<Server> server;
  for (kube::Launch& launch : launches) {
    const Words gateway = take_gateway(launch.words);
    Result<engine::Command> command =
        engine::recognise(launch.words, launch.variables.values, taken_for);
    TRY(check_words_apart(launch.words, command.has_value()));
    if (!command || (taken_for ? &launch != &launches.back() : !starts_server(*command))) continue;
    if (server) {
      if (server->command.arguments == command->arguments) continue;
      server->unknown.emplace_back("a script with several engine commands");
      break;
    }
    const KnownImage* image = image_of(container.image);
    if (image != nullptr && image->kind == command->kind)
      command->assumed.release = release_in(container.image.tag, image->kind);
    command->assumed.model = model;
    server = {&workload, &container, *command, gateway.empty() ? outer_gateway : gateway};
    name_unknown_arguments(launch.variables, *server);
    name_unknown_variables(launch.variables, *server);
    if (&launch != &launches.back()) note_lost_flags(*std::next(&launch), *server);
  }
  if (server && server->command.kind == Kind::ollama && model.empty()) {
    std::ranges::move(TRY(kube::launches_of(container.post_start, container)),
                      std::back_inserter(launches));
    const std::string pulled = server->command.assumed.model = pulled_model(launches);
    if (pulled.empty() || container.variables.unknown_in(pulled))
      server->unknown.emplace_back("the model that Ollama will load: name it with --model");
  }
  return server;
}

}  // namespace

std::string Server::title() const {
  return fmt::format("{}, container {}", workload->title(), printable(container->name));
}

Result<std::vector<Server>> find_servers(const std::vector<kube::Workload>& workloads,
                                         const std::string& model, std::optional<Kind> kind) {
  std::vector<Server> servers;
  for (const std::optional<Kind> taken_for : {std::optional<Kind>(), kind}) {
    for (const kube::Workload& workload : workloads) {
      bool is_first = workloads.size() == 1 && workload.gpus() == 0;
      for (const kube::Container& container : workload.containers) {
        if (container.role == kube::Container::Role::init) continue;
        if (taken_for && container.gpus == 0 && !std::exchange(is_first, false)) continue;
        const std::optional<Server> server =
            TRY(at(fmt::format("line {}", container.line),
                   find_server(workload, container, model, taken_for)));
        if (server) servers.push_back(*server);
      }
    }
    if (!servers.empty() || !kind) break;
  }
  return servers;
}

std::optional<std::string> flag_value(std::span<const std::string> words, std::string_view name) {
  std::optional<std::string> value;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == name && i + 1 < words.size()) value = words[i + 1];
    if (words[i].starts_with(std::string(name) + "=")) value = words[i].substr(name.size() + 1);
  }
  return value;
}

}  // namespace oomless::plan
