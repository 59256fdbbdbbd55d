#pragma once

#include <string_view>

#include "gateway/request/context.h"

namespace oomless::gateway {

/// Serves a request whose body is not parsed. One that `may_generate` reserves the worst case, and
/// is refused if it asks for more than `--max-output`.
net::Task<HttpResult<>> pass_through(const RequestContext& context, std::string_view path,
                                     bool may_generate);

}  // namespace oomless::gateway
