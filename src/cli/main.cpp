#include <algorithm>
#include <csignal>
#include <cstdio>
#include <span>

#include <CLI/CLI.hpp>
#include <unistd.h>

#include "base/text.h"
#include "cli/manual/examples.h"
#include "cli/manual/manual.h"
#include "cli/version.h"

namespace oomless::cli {
namespace {

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos) continue;
    environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

void add_verb(CLI::App& app, const Verb& verb) {
  CLI::App& parser = *app.add_subcommand(std::string(verb.name), std::string(verb.summary));
  parser.group("Verbs");
  parser.footer(std::string(verb.examples));
  parser.allow_extras();
  for (const Option& option : verb.options) {
    const std::string name(option.name);
    const auto take = [&option, name](const std::string& value) {
      const Result<> taken = option.take(value);
      if (!taken) throw CLI::ValidationError(name, taken.error().message);
    };
    if (option.placeholder.empty()) {
      const auto set = [take] { take(""); };
      parser.add_flag_callback(name, set, option.help);
    } else if (option.repeats && option.is_positional()) {
      const auto take_all = [take](const std::vector<std::string>& values) {
        std::ranges::for_each(values, take);
      };
      parser.add_option_function<std::vector<std::string>>(name, take_all, option.help)
          ->type_name("");
    } else {
      parser.add_option_function<std::string>(name, take, option.help)
          ->type_name(std::string(option.is_positional() ? "" : option.placeholder))
          ->trigger_on_parse(option.repeats);
    }
  }
}

Result<Exit> run(std::span<char*> words) {
  const std::vector<Verb> verbs{plan_verb(),    serve_verb(),    measure_verb(),
                                compare_verb(), diagnose_verb(), watch_verb()};
  CLI::App app(std::string(purpose), "oomless");
  app.footer(fmt::format("{}\n\n{}", grammar, examples::overall));
  app.set_version_flag("--version", fmt::format("oomless {} (commit {})", release, commit),
                       "Print the release and its commit");
  std::string shell;
  app.add_option("--completions", shell, "Print completions for a shell")
      ->type_name("bash|zsh|fish");
  const CLI::Option& manual = *app.add_flag("--manual")->description("Print the man page");
  app.get_formatter()->label("SUBCOMMAND", "VERB");
  app.require_subcommand(0, 1);
  app.allow_extras();
  for (const Verb& verb : verbs) add_verb(app, verb);

  const auto dashes = std::ranges::find(words, std::string_view("--"));
  try {
    app.parse(static_cast<int>(dashes - words.begin()), words.data());
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Exit::done;
  } catch (const CLI::ParseError& error) {
    return fail("{}", printable(error.what()));
  }
  if (manual || !shell.empty()) {
    std::fputs((manual ? man_page(verbs, release) : TRY(completions(verbs, shell))).c_str(),
               stdout);
    return Exit::done;
  }
  const auto verb = std::ranges::find_if(
      verbs, [&](const Verb& one) { return app.got_subcommand(std::string(one.name)); });
  const std::vector<std::string> extras = app.remaining(/*recurse=*/true);
  if (verb == verbs.end()) {
    std::fputs(app.help().c_str(), stderr);
    return extras.empty() ? fail("name a verb") : fail("{} is not a verb", in_quotes(extras[0]));
  }
  if (!extras.empty()) {
    return fail("{} is not an option of {}. The engine's command and its flags go after --",
                in_quotes(extras[0].substr(0, extras[0].find('='))), verb->name);
  }
  Invocation invocation{.environment = own_environment()};
  if (dashes != words.end()) invocation.command.assign(dashes + 1, words.end());
  return verb->run(invocation);
}

}  // namespace
}  // namespace oomless::cli

int main(int argc, char** argv) try {
  using namespace oomless::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on a file's size is met as a full disk is.
  const oomless::Result<Exit> exit = run({argv, static_cast<std::size_t>(argc)});
  if (!exit) complain(exit.error().message);
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) {
    return static_cast<int>(exit.value_or(Exit::bad_input));
  }
  complain("cannot write to standard output: " + oomless::system_message(errno));
  return static_cast<int>(Exit::bad_input);
} catch (const std::exception& error) {
  oomless::abort_on_bug(error.what());
}
