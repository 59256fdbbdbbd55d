#pragma once

#include "gateway/gateway.h"

namespace oomless::gateway {

/// From the request's headers and key.
[[nodiscard]] Granted<admission::Standing> standing_of(const Conventions& conventions,
                                                       const net::Head& head);

[[nodiscard]] admission::Ticket join_queue(Backend& backend, Exchange& exchange,
                                           const admission::Demand& demand,
                                           const admission::Standing& standing);

/// Returns once the request may be sent, or with the reason why it never will.
net::Task<Granted<>> wait_for_turn(const Gateway& gateway, Backend& backend, Exchange& exchange,
                                   admission::Ticket& ticket);

}  // namespace oomless::gateway
