#include "launch/shell/source.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"
#include "launch/shell/expand.h"
#include "launch/shell/find_engine.h"

namespace oomless::launch::shell {
namespace {

/// `env ...`, to go in front of the program. Empty where the variables are the same.
std::string variable_changes(const Environment& before, const Environment& after) {
  std::vector<std::string> words{"env"};
  for (const auto& [name, value] : before) {
    if (!after.contains(name)) words.insert(words.end(), {"-u", name});
  }
  for (const auto& [name, value] : after) {
    const auto old = before.find(name);
    if (old == before.end() || old->second != value)
      words.push_back(fmt::format("{}={}", name, value));
  }
  return words.size() > 1 ? shell_join(words) + " " : "";
}

class ScriptFile final : public Origin {
 public:
  ScriptFile(const Input& input, SimpleCommand written, engine::Command command)
      : Origin("Script", input.name),
        text_(input.text),
        written_(std::move(written)),
        command_(std::move(command)) {}

  Patch patch(std::span<const Edits> edits) const override {
    const std::optional<engine::Command>& changed = edits.front().command;
    const std::string text = (changed ? rewritten(*changed) : std::nullopt).value_or(text_);
    return {text == text_, text, json::quote(text), "Save it in place of the script.\n"};
  }

 private:
  /// Arguments that stay keep their spelling and their line, and new ones follow the last. Nothing
  /// where one that has to go shares an expansion with others, or one to be written is not known.
  [[nodiscard]] std::optional<std::string> rewritten(const engine::Command& changed) const {
    if (written_.spans.empty()) return std::nullopt;
    const std::span spans = std::span(written_.spans).last(command_.arguments.size() + 1);
    const std::string variables = variable_changes(command_.environment, changed.environment);
    if (!variables.empty() && !spans.front().is_alone) return std::nullopt;
    std::size_t copied = spans.front().begin;
    std::string text = text_.substr(0, copied) + variables;
    std::span<const std::string> wanted = changed.arguments;
    for (std::size_t i = 0; i < command_.arguments.size(); ++i) {
      if (!wanted.empty() && wanted.front() == command_.arguments[i]) {
        wanted = wanted.subspan(1);
        continue;
      }
      const WordSpan& span = spans[i + 1];
      if (!span.is_alone) return std::nullopt;
      const std::size_t start = span.begin - (text_[span.begin - 1] == ' ' ? 1 : 0);
      text.append(text_, copied, start - copied);
      copied = span.end;
    }
    const std::string added = shell_join(wanted);
    if (written_.variables.unknown_in(added)) return std::nullopt;
    text.append(text_, copied, spans.back().end - copied);
    return text + (added.empty() ? "" : " ") + added + text_.substr(spans.back().end);
  }

  std::string text_;
  SimpleCommand written_;
  engine::Command command_;
};

class ScriptSource final : public LaunchSource {
 public:
  bool recognises(const Input& input) const override {
    return input.name.ends_with(".sh") || input.text.starts_with("#!");
  }

  Result<std::vector<Launch>> read(const Input& input) const override {
    std::vector<SimpleCommand> commands;
    for (SimpleCommand& command : TRY(read_script(input.text, {}, {})))
      std::ranges::move(TRY(commands_started_by(std::move(command), {})),
                        std::back_inserter(commands));
    std::optional<Launch> launch = TRY(find_engine(commands, input.model, nullptr));
    if (!launch && input.engine != nullptr)
      launch = TRY(find_engine(commands, input.model, input.engine));
    if (!launch) return fail("no command in it runs an engine that oomless knows");
    if (lacks_model(*launch)) find_pulled_model(commands, commands.back().variables, *launch);
    const SimpleCommand& written = commands[launch->part];
    if (!written.spans.empty()) {
      const std::string_view above =
          std::string_view(input.text).substr(0, written.spans.front().begin);
      launch->line = static_cast<int>(std::ranges::count(above, '\n')) + 1;
    }
    launch->origin = std::make_shared<ScriptFile>(input, written, launch->command);
    return std::vector{std::move(*launch)};
  }
};

}  // namespace

const LaunchSource& source() {
  static const ScriptSource one;
  return one;
}

}  // namespace oomless::launch::shell
