#pragma once

#include <tl/expected.hpp>

namespace oomless::net {

/// Why an operation on a connection did not complete.
enum class Fault {
  closed,       ///< The peer closed or reset the connection, or never accepted it.
  timeout,      ///< The deadline passed.
  interrupted,  ///< The waiter's interruption came first. The connection is still usable.
  malformed,    ///< What arrived is not HTTP/1.
  too_large,    ///< A header block or a body is over its limit.
};

template <class T = void>
using Io = tl::expected<T, Fault>;

[[nodiscard]] inline tl::unexpected<Fault> fault(Fault kind) { return tl::make_unexpected(kind); }

}  // namespace oomless::net
