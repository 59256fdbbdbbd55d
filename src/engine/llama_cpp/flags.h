#pragma once

#include <span>
#include <string_view>

namespace oomless::engine::llama_cpp {

/// The release whose flags and sizing rules are mirrored here.
inline constexpr int known_build = 9222;

/// One of llama-server's options.
struct Flag {
  std::string_view spellings;  ///< Separated by spaces. The first is the name used in this code.
  unsigned values = 0;         ///< How many words follow it.
  std::string_view variable;   ///< The environment variable that stands for it.
  std::string_view negations;  ///< The spellings that turn a switch off.

  [[nodiscard]] constexpr std::string_view name() const {
    return spellings.substr(0, spellings.find(' '));
  }
};

[[nodiscard]] std::span<const Flag> all_flags();

/// The options, each with one value, that a preset such as `--gpt-oss-20b-default` stands for.
/// Empty for any other flag. Only those that bear on memory or on the address are listed.
[[nodiscard]] std::string_view preset_options(const Flag& flag);

}  // namespace oomless::engine::llama_cpp
