#include "launch/argv.h"

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::launch {
namespace {

class CommandLine final : public Origin {
 public:
  explicit CommandLine(const engine::Command& command)
      : Origin("Command", std::string(base_name(command.program))),
        words_(command.words_without_secrets()) {}

  Patch patch(std::span<const Edits> edits) const override {
    const std::optional<engine::Command>& changed = edits.front().command;
    const std::string text =
        printable(shell_join(changed ? changed->words_without_secrets() : words_));
    return {!changed, text + "\n", json::quote(text), "Run it in place of the command.\n"};
  }

 private:
  std::vector<std::string> words_;
};

}  // namespace

Result<Launch> read_argv(std::span<const std::string> words, Environment environment,
                         const engine::Engine* engine) {
  Launch launch{TRY(engine::recognise(words, std::move(environment), engine))};
  launch.origin = std::make_shared<CommandLine>(launch.command);
  return launch;
}

}  // namespace oomless::launch
