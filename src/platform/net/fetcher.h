#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/units.h"
#include "platform/net/http.h"

namespace oomless::net {

/// Blocking GETs over HTTP or HTTPS, through redirects and the environment's proxy.
class Fetcher {
 public:
  struct Request {
    std::string url;
    std::string token;                    ///< A bearer token. It is not sent on to another host.
    Bytes length;                         ///< The most that is read.
    std::optional<std::uint64_t> offset;  ///< With it only that range is asked for.
  };
  struct Reply {
    Head head;  ///< Of the last response.
    std::string body;
    std::optional<std::uint64_t> total_size;  ///< Of the whole resource.
  };

  /// `certificates` is a file of trusted ones, or empty for the system's.
  explicit Fetcher(std::string certificates) : certificates_(std::move(certificates)) {}

  /// Fails only where no response came, after a few tries.
  [[nodiscard]] Result<Reply> get(const Request& request);

 private:
  [[nodiscard]] Result<Reply> get_once(const Request& request);

  std::string certificates_;
  std::shared_ptr<void> handle_;  ///< Made at the first request, and keeps its connections.
};

}  // namespace oomless::net
