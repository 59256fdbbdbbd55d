#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>
#include <tl/expected.hpp>

namespace oomless {

/// Bad input or a failed operation, in words for the user: the file, the place and the cause.
struct Error {
  std::string message;
};

template <class T = void>
using Result = tl::expected<T, Error>;

template <class... Args>
[[nodiscard]] tl::unexpected<Error> fail(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Error{fmt::format(format, std::forward<Args>(args)...)});
}

/// Puts "`place`: " in front of an error.
template <class T>
[[nodiscard]] Result<T> at(std::string_view place, Result<T> result) {
  if (!result) return fail("{}: {}", place, result.error().message);
  return result;
}

/// The C library's words for an errno value.
[[nodiscard]] std::string system_message(int error_number);

[[noreturn]] void abort_on_bug(const char* invariant);

/// Aborts unless `holds`. For bugs only: input never reaches it.
inline void require(bool holds, const char* invariant) {
  if (!holds) abort_on_bug(invariant);
}

namespace detail {
template <class T, class E>
T unwrap(tl::expected<T, E>&& result) {
  return std::move(*result);
}
template <class E>
void unwrap(tl::expected<void, E>&& /*result*/) {}
}  // namespace detail

}  // namespace oomless

/// The value of an `expected`, or else returns its error from the enclosing function.
#define TRY(...) OOMLESS_TRY_AS(OOMLESS_NUMBERED(tried, __COUNTER__), __VA_ARGS__)
#define OOMLESS_NUMBERED(name, number) OOMLESS_JOINED(name, number)
#define OOMLESS_JOINED(name, number) name##number
#define OOMLESS_TRY_AS(name, ...)                                                             \
  __extension__({                                                                             \
    auto name = (__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses): it is declared here. */ \
    if (!(name)) return tl::make_unexpected(std::move((name).error()));                       \
    ::oomless::detail::unwrap(std::move(name));                                               \
  })
