// Prints the signatures that `diagnose` looks for, one a line, for bench/log_scan.py.

#include "diagnose/signatures/signatures.h"

#include <fmt/core.h>

int main() {
  for (const auto& row : oomless::diagnose::all_signatures())
    fmt::print("{}\n", row.signature.pattern);
}
