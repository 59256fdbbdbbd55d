#pragma once

// TRANSITIONAL
#include "diagnose/fixes/fixes.h"
