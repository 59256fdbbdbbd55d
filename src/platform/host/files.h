#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/byte_source.h"
#include "base/error.h"
#include "base/units.h"

namespace oomless::host {

/// A regular file. Errors do not repeat its path.
[[nodiscard]] Result<std::unique_ptr<ByteSource>> open_file(const std::string& path);

/// All of a small file, which may be one of the kernel's, as UTF-8. A Git LFS pointer or a web page
/// is refused. Errors start with its path.
[[nodiscard]] Result<std::string> read_text(const std::string& path, Bytes limit = mebibytes(1));
[[nodiscard]] Result<std::string> read_standard_input(Bytes limit);

struct KeyLine {
  std::string key;
  std::string with_comment;  ///< All of the line, which some engines take for the key.
};

/// The keys in a file, one a line. A `#` starts a comment, unless it is inside a word.
[[nodiscard]] Result<std::vector<KeyLine>> read_keys(const std::string& path);

using Take = std::function<Result<>(std::string_view piece)>;

/// A file or a pipe of any length, or standard input for `-`. Errors do not repeat its path.
[[nodiscard]] Result<> read_stream(const std::string& path, const Take& take);

/// A failure or a kill on the way leaves the old file whole. With `kept_as`, that is
/// given this name once the new one is safely written. Errors start with its path.
[[nodiscard]] Result<> replace_file(const std::string& path, std::string_view text,
                                    const std::string& kept_as = "");

[[nodiscard]] Result<> write_all(int descriptor, std::string_view text);

/// The files in `folder` and up to `depth` folders below it, in order, each with its path from
/// there and its size. What cannot be read is left out.
[[nodiscard]] std::vector<std::pair<std::string, Bytes>> list_files(const std::string& folder,
                                                                    int depth);

}  // namespace oomless::host
