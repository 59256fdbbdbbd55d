#pragma once

// TRANSITIONAL
#include "diagnose/input/log_filter.h"

namespace oomless::diagnose {
using Sieve = LogFilter;
}
