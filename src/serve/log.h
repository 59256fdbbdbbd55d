#pragma once

#include <string_view>

#include "serve/record.h"

namespace oomless::serve {

// One line each, to standard error.
void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_request(const Record& record);

}  // namespace oomless::serve
