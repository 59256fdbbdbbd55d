#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/encoding.h"
#include "base/error.h"
#include "base/units.h"

namespace oomless {

/// Of one input, unpacked.
inline constexpr Bytes max_log = gibibytes(64);
inline constexpr Bytes max_log_line = mebibytes(256);

/// Turns a file as it was saved, piece by piece, into UTF-8: from gzip, and from UTF-16.
class FileDecoder {
 public:
  explicit FileDecoder(std::function<void(std::string_view)> take);
  FileDecoder(const FileDecoder&) = delete;
  FileDecoder& operator=(const FileDecoder&) = delete;
  ~FileDecoder();

  [[nodiscard]] Result<> feed(std::string_view bytes);

  /// Says what was wrong with an archive that could be read only in part.
  [[nodiscard]] Result<std::optional<std::string>> finish();

 private:
  class Inflater;

  [[nodiscard]] Result<> unpack(std::string_view bytes, bool is_last);
  [[nodiscard]] Result<> transcode(std::string_view bytes, bool is_last);

  std::function<void(std::string_view)> take_;
  std::unique_ptr<Inflater> inflater_;
  std::optional<bool> is_packed_;
  std::string packed_;  ///< The first bytes, until there are enough to tell.
  bool knows_encoding_ = false;
  std::string text_start_;  ///< The same after unpacking.
  std::optional<Utf16Decoder> utf16_;
  Bytes read_;
  Bytes unpacked_;
  Bytes line_;  ///< Since the last newline.
};

}  // namespace oomless
