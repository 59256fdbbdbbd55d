#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "engine/command.h"
#include "engine/llama_cpp/flags.h"

namespace oomless::engine::llama_cpp {

/// A command's options, as llama-server reads them: first the environment, then the arguments, and
/// the last value wins. Options are asked for by `Flag::name`.
class Arguments {
 public:
  /// One use of an option.
  struct Use {
    const Flag* flag = nullptr;
    std::string spelling;  ///< The word or the variable that gave it.
    std::string value;
    bool enabled = true;
    std::size_t first_word = 0;
    std::size_t words = 0;  ///< None: it comes from the environment or from a preset.
  };

  [[nodiscard]] static Result<Arguments> read(const Command& command);

  [[nodiscard]] const std::vector<Use>& uses() const { return uses_; }

  /// Flags and `LLAMA_ARG_*` variables that the known release does not have.
  [[nodiscard]] const std::vector<std::string>& unrecognised() const { return unrecognised_; }

  [[nodiscard]] const Use* last(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] std::optional<bool> enabled(std::string_view name) const;
  [[nodiscard]] Result<std::optional<std::int64_t>> integer(std::string_view name) const;

  /// For `on`, `off` and `auto`. The last is the same as no value.
  [[nodiscard]] Result<std::optional<bool>> on_or_off(std::string_view name) const;

  /// The items of every use of an option that takes a list with commas.
  [[nodiscard]] std::vector<std::string> list(std::string_view name) const;

 private:
  void read_environment(const Environment& environment);
  Result<> read_words(const std::vector<std::string>& words);

  std::vector<Use> uses_;
  std::vector<std::string> unrecognised_;
};

/// `command` with no use of the option `name`, in its arguments or its environment.
[[nodiscard]] Command without(Command command, std::string_view name);

/// `command` with `words`, such as `-c 4096`, in place of any argument that sets the same option.
[[nodiscard]] Command with(Command command, const std::vector<std::string>& words);

}  // namespace oomless::engine::llama_cpp
