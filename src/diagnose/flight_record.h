#pragma once

// TRANSITIONAL
#include "diagnose/flight_record/flight_record.h"
