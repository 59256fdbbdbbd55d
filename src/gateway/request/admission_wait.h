#pragma once

#include "gateway/request/context.h"

namespace oomless::gateway {

/// From the request's headers and key.
[[nodiscard]] HttpResult<admission::SchedulingHints> scheduling_hints(
    const ClientConventions& conventions, const net::Head& head);

[[nodiscard]] admission::Ticket enqueue(const RequestContext& context,
                                        const admission::Demand& demand);

/// Returns once the request may be sent, or with the reason why it never will.
net::Task<HttpResult<>> wait_for_admission(const RequestContext& context,
                                           admission::Ticket& ticket);

}  // namespace oomless::gateway
