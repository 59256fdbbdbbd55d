#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/units.h"

namespace oomless::serve {

/// What is logged and counted about one request. Its only text is the gateway's own constants, so
/// nothing that a client sends can reach a log or a metric through it.
struct Record {
  std::uint64_t id = 0;
  std::string_view route = "other";
  std::string_view outcome = "ok";
  int status = 0;
  Bytes received;
  Bytes sent;
  std::optional<Tokens> prompt;
  std::optional<Tokens> output;
  std::optional<Tokens> reserved;
  std::optional<Duration> queued;
  std::optional<Duration> first_token;
  Duration total{};
};

}  // namespace oomless::serve
