#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "admission/scheduler.h"
#include "base/units.h"
#include "engine/command.h"
#include "engine/llama_cpp/serving.h"
#include "net/address.h"
#include "net/tls.h"

namespace oomless::serve {

/// The bounds that a user can set.
struct Limits {
  std::optional<Tokens> kv_tokens;
  std::optional<Tokens> max_context;
  std::optional<Tokens> max_output;
  std::optional<std::uint32_t> max_sequences;
  admission::QueueLimits queue{256, std::chrono::minutes(2)};
  Bytes max_body = mebibytes(32);
  Bytes queue_bytes = mebibytes(256);  ///< Over all the bodies that the gateway holds.
  Duration drain_timeout = std::chrono::minutes(2);
};

struct Options {
  net::Address listen;
  net::TlsContext tls;
  bool share_port = false;
  std::string prefix;
  std::vector<std::string> keys;  ///< Clients need one of them; the engine is asked with the first.

  engine::Kind engine = engine::Kind::llama_cpp;
  engine::llama_cpp::Behaviour behaviour;
  net::Url upstream;
  std::vector<std::string> command;  ///< The engine to run. Empty where it is already running.

  Limits limits;
};

// The bounds that are fixed. docs/serve.md lists them too.
inline constexpr std::size_t max_connections = 4096;
inline constexpr Duration poll_interval = std::chrono::milliseconds(50);
inline constexpr Duration head_timeout = std::chrono::seconds(75);
inline constexpr Duration body_timeout = std::chrono::minutes(5);
inline constexpr Duration write_patience = std::chrono::seconds(60);
inline constexpr Duration linger_timeout = std::chrono::seconds(10);
inline constexpr Duration connect_timeout = std::chrono::seconds(10);
inline constexpr Duration count_timeout = std::chrono::minutes(2);
inline constexpr Duration engine_silence_timeout = std::chrono::hours(1);
inline constexpr Bytes max_reply = mebibytes(256);  ///< A reply that is held whole, or one event.

}  // namespace oomless::serve
