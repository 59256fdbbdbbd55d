#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/signatures/keyword_matcher.h"

namespace oomless::diagnose {

/// A stretch of a log.
struct Excerpt {
  std::uint64_t offset = 0;
  std::uint64_t line = 1;  ///< The line in which it starts.
  std::string text;
};

/// Reduces a log of any length to what is worth parsing: its start, its end, and the
/// surroundings of each signature's first and last appearances. A short log is kept whole.
class LogFilter {
 public:
  LogFilter();

  void feed(std::string_view text);

  /// The excerpts are in order, and do not overlap.
  [[nodiscard]] std::vector<Excerpt> finish() &&;

 private:
  void scan_block();

  Excerpt pending_;
  std::size_t scanned_ = 0;  ///< The start of `pending_` that is kept only as context.
  KeywordMatcher::State state_ = 0;
  std::vector<Excerpt> start_;
  std::vector<std::deque<Excerpt>> by_signature_;
};

}  // namespace oomless::diagnose
