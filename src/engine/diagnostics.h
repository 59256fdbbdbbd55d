#pragma once

namespace oomless::engine {

class Diagnostics {};

}  // namespace oomless::engine
