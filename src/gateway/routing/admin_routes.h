#pragma once

// The routes that the gateway answers itself.

#include "gateway/gateway.h"

namespace oomless::gateway {

/// Probes need no key, and are not logged.
[[nodiscard]] bool is_probe(std::string_view method, std::string_view path);
net::Task<> serve_probe(Gateway& gateway, Exchange& exchange, std::string_view path);

/// The route of a report, or null.
[[nodiscard]] const protocol::Route* find_admin_route(std::string_view path);

/// The limits, or the profile of the workload. False if `path` is for neither.
[[nodiscard]] bool serve_report(const Gateway& gateway, Exchange& exchange, std::string_view path);

}  // namespace oomless::gateway
