#pragma once

#include "gateway/gateway.h"
#include "gateway/http/connection_table.h"
#include "platform/net/socket.h"

namespace oomless::gateway {

/// Accepts connections, and hands each request on them to `route_request`.
net::Task<> accept_connections(Gateway& gateway, net::Loop& loop, ConnectionTable& table,
                               net::Listener listener);

}  // namespace oomless::gateway
