#pragma once

// The routes that the gateway answers itself.

#include "gateway/gateway.h"

namespace oomless::gateway {

/// Probes need no key, and are not logged.
[[nodiscard]] bool is_probe(std::string_view method, std::string_view path);
net::Task<> serve_probe(Gateway& gateway, Exchange& exchange, std::string_view path);

/// The limits, or what the traffic looks like. False if `path` is for neither.
[[nodiscard]] bool serve_report(const Gateway& gateway, Exchange& exchange, std::string_view path);

}  // namespace oomless::gateway
