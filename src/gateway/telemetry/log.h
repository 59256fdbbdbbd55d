#pragma once

#include <string_view>

#include "gateway/telemetry/request_record.h"

namespace oomless::gateway {

// One line each, to standard error.
void log_info(std::string_view message);
void log_warning(std::string_view message);

/// Its line is kept until there are many, or until `flush_log` or any other line.
void log_request(const RequestRecord& record);
void flush_log();

}  // namespace oomless::gateway
