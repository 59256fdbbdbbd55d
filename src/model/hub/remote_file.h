#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/byte_source.h"
#include "platform/net/fetcher.h"

namespace oomless::hub {

/// Says why a server refused, from its response.
using ExplainRefusal = std::function<std::string(const net::Head& head)>;

/// A file that is read by range. `fetcher` outlives it. Errors do not repeat the URL.
[[nodiscard]] Result<std::unique_ptr<ByteSource>> open_remote(net::Fetcher& fetcher,
                                                              std::string url, std::string token,
                                                              ExplainRefusal explain);

}  // namespace oomless::hub
