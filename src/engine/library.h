#pragma once

// TRANSITIONAL: model/library.h

#include "engine/engine.h"
#include "model/library.h"
