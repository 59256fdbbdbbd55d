#pragma once

#include <functional>

#include "platform/net/loop.h"

namespace oomless::net {

/// Runs `job` on the loop's one worker thread, for work that may block. After a timeout or an
/// interruption it is dropped if it has not begun, and else runs on: it must own what it uses.
Task<Io<>> offload(Waiter& waiter, std::function<void()> job, Instant deadline);

}  // namespace oomless::net
