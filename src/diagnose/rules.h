#pragma once

// TRANSITIONAL
#include "diagnose/rules/rules.h"
