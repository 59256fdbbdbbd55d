#pragma once

#include <string>

#include "measure/envelope/envelope.h"
#include "report/document.h"

namespace oomless::cli {

/// Without `in_full`, what a terminal has not already shown as it happened.
[[nodiscard]] report::Document envelope_report(const envelope::Envelope& envelope, bool in_full);

/// One line, for a load that has just been run.
[[nodiscard]] std::string cell_line(const envelope::Cell& cell, const report::Style& style);

}  // namespace oomless::cli
