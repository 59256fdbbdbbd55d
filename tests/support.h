#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/text.h"

namespace oomless {

template <class T>
testing::AssertionResult fails_with(const Result<T>& result, std::string_view cause) {
  if (result) return testing::AssertionFailure() << "it succeeds";
  if (contains(result.error().message, cause)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it fails with: " << result.error().message;
}

/// Seeded numbers that are the same with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t between(std::uint64_t least, std::uint64_t most) {
    return least + engine_() % (most - least + 1);
  }
  bool one_in(std::uint64_t count) { return between(1, count) == 1; }

  /// `text` with a few bytes changed, and sometimes cut short.
  std::string damage(std::string text) {
    for (std::uint64_t count = between(1, 4); count > 0; --count) {
      char& byte = text[between(0, text.size() - 1)];
      byte = one_in(2) ? text[between(0, text.size() - 1)] : static_cast<char>(between(0, 255));
    }
    if (one_in(8)) text.resize(between(0, text.size()));
    return text;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace oomless
