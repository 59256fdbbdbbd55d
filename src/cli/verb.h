#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "engine/command.h"
#include "platform/net/address.h"
#include "report/terminal.h"

namespace oomless::cli {

enum class Exit { done = 0, no = 1, bad_input = 2 };

/// One option of a verb. Verbs describe theirs as data, so that one file alone includes the parser.
struct Option {
  std::string_view name;         ///< `--gpu`, `-f,--file`, or `MODEL` for a positional argument.
  std::string_view placeholder;  ///< Empty for a switch.
  std::string help;
  std::function<Result<>(const std::string& value)> take;
  bool repeats = false;

  [[nodiscard]] bool is_positional() const { return !name.starts_with('-'); }
};

/// What a verb is given, beside its options.
struct Invocation {
  std::vector<std::string> command;  ///< The words after `--`.
  Environment environment;
};

struct Verb {
  std::string_view name;
  std::string_view summary;
  std::string_view examples;
  std::vector<Option> options;
  std::function<Result<Exit>(const Invocation&)> run;
};

[[nodiscard]] Verb plan_verb();
[[nodiscard]] Verb serve_verb();
[[nodiscard]] Verb diagnose_verb();
[[nodiscard]] Verb measure_verb();
[[nodiscard]] Verb compare_verb();
[[nodiscard]] Verb watch_verb();

/// An `Option::take` that parses a value into `target`, which has to outlive it.
template <class Target, class Parse>
[[nodiscard]] auto into(Target& target, Parse parse) {
  return [&target, parse](const std::string& value) -> Result<> {
    target = TRY(parse(value));
    return {};
  };
}

/// The same for an option that repeats.
template <class T, class Parse>
[[nodiscard]] auto onto(std::vector<T>& list, Parse parse) {
  return [&list, parse](const std::string& value) -> Result<> {
    list.push_back(TRY(parse(value)));
    return {};
  };
}

// Parsers for `into`.
[[nodiscard]] inline Result<bool> as_switch(std::string_view /*value*/) { return true; }
[[nodiscard]] inline Result<std::string> as_text(const std::string& value) { return value; }
[[nodiscard]] Result<std::uint32_t> as_count(std::string_view value);
[[nodiscard]] Result<std::uint32_t> as_positive_count(std::string_view value);

/// `32k` is 32,000 and `32K` is 32,768.
[[nodiscard]] Result<Tokens> as_tokens(std::string_view text);

/// Without the `/v1` that clients' base URLs end in, and that people paste.
[[nodiscard]] Result<net::Url> as_server(std::string_view text);
[[nodiscard]] Result<std::string> as_key(const std::string& key);

/// Not empty, which is what an unset variable gives, and which would pass for no file at all.
[[nodiscard]] Result<std::string> as_file_name(const std::string& path);

/// The CAs in a PEM file.
[[nodiscard]] Result<net::TlsContext> as_authorities(const std::string& path);

/// Has the HTTPS ones of `urls` trust `authorities`, if `option` has given any, and no other CA.
[[nodiscard]] Result<> apply_authorities(std::string_view option,
                                         const net::TlsContext& authorities,
                                         std::span<net::Url> urls);
[[nodiscard]] Result<> apply_authorities(std::string_view option,
                                         const net::TlsContext& authorities,
                                         std::optional<net::Url>& url);

/// `given`, or else the variable's value, or else empty.
[[nodiscard]] Result<std::string> key_or_variable(const std::string& given,
                                                  const Environment& environment,
                                                  std::string_view name = "OOMLESS_API_KEY");

[[nodiscard]] report::Style style_for(const Environment& environment, int descriptor = 1);

/// Where `serve` keeps flight records unless it is told. Empty where there is no home.
[[nodiscard]] std::string state_folder(const Environment& environment);

/// One line on standard error: `oomless: MESSAGE`.
void complain(std::string_view message);

}  // namespace oomless::cli
