#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <re2/re2.h>

#include "diagnose/signatures/fact.h"

namespace oomless::diagnose {

/// For text that may not be UTF-8.
[[nodiscard]] RE2::Options byte_options(bool is_longest = false);

/// A compiled `LogSignature::pattern`. engine/diagnostics/signature.h has the syntax.
class Pattern {
 public:
  explicit Pattern(std::string_view spelling);

  /// Runs of letters for the keyword matcher. Every match contains one of them.
  [[nodiscard]] static std::vector<std::string> keywords_of(std::string_view spelling);

  /// The first match that lies between `from` and `to`, with its place and its figures.
  [[nodiscard]] std::optional<Fact> find(std::string_view text, std::size_t from,
                                         std::size_t to) const;

 private:
  [[nodiscard]] std::string translate(std::string_view spelling);

  std::vector<std::string_view> slots_;
  RE2 expression_;
};

}  // namespace oomless::diagnose
