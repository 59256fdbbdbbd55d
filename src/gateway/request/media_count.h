#pragma once

#include <optional>

#include "gateway/http/exchange.h"
#include "gateway/upstream/backend.h"

namespace oomless::gateway {

/// The most images and sounds of one request that the engine is asked about.
inline constexpr std::size_t max_media_probes = 16;

/// Whether every image and sound is within the request, and so cannot change after it is counted.
[[nodiscard]] bool has_only_inline_media(const protocol::Request& request);

/// The most tokens that the request's images and sounds take, beyond the markers that a count of
/// its text has in their place. Empty where that cannot be learned by `deadline`.
///
/// Each that is new to the engine is sent to it before a text that is longer than the window. The
/// engine refuses that prompt before it encodes or stores any of it, and names its size. It does so
/// only once it has a free slot.
net::Task<std::optional<Tokens>> count_media_tokens(Backend& backend, net::Waiter& waiter,
                                                    const engine::MediaProbe& probe,
                                                    const protocol::Request& request,
                                                    Instant deadline);

}  // namespace oomless::gateway
