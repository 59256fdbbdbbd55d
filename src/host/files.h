#pragma once

#include <memory>
#include <string>

#include "base/byte_source.h"
#include "base/error.h"
#include "base/units.h"

namespace oomless::host {

/// A regular file. Errors do not repeat its path.
[[nodiscard]] Result<std::unique_ptr<ByteSource>> open_file(const std::string& path);

/// All of a small file, which may be one of the kernel's. Errors start with its path.
[[nodiscard]] Result<std::string> read_file(const std::string& path, Bytes limit = mebibytes(1));

}  // namespace oomless::host
