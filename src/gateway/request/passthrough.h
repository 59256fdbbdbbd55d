#pragma once

#include <string_view>

#include "gateway/request/context.h"

namespace oomless::gateway {

/// Serves a request whose body is not parsed. One that `may_generate` reserves the worst case, and
/// is held to `--max-output` through `limit_field`, where its route is known to have one.
net::Task<HttpResult<>> pass_through(const RequestContext& context, std::string_view path,
                                     bool may_generate, std::string_view limit_field);

}  // namespace oomless::gateway
