#include "diagnose/input/log_filter.h"

#include <algorithm>
#include <utility>

#include "diagnose/signatures/signatures.h"

namespace oomless::diagnose {
namespace {

constexpr std::size_t block_bytes = std::size_t{1} << 19U;

/// A traceback comes before its error, and the error's consequences after it.
constexpr std::size_t bytes_before = 8192;
constexpr std::size_t bytes_after = 4096;

/// For each signature: its first match, and its last match in each of the latest blocks.
constexpr std::size_t excerpts_kept = 4;

std::uint64_t count_lines(std::string_view text) {
  std::uint64_t lines = 0;
  for (std::size_t at = text.find('\n'); at < text.size(); at = text.find('\n', at + 1)) ++lines;
  return lines;
}

}  // namespace

LogFilter::LogFilter() : by_signature_(all_signatures().size()) {}

void LogFilter::feed(std::string_view text) {
  pending_.text.append(text);
  while (pending_.text.size() >= scanned_ + 3 * block_bytes) scan_block();
}

void LogFilter::scan_block() {
  const std::string_view text = pending_.text;
  if (start_.empty()) start_.push_back({0, 1, std::string(text.substr(0, 2 * block_bytes))});
  const std::size_t length = 2 * block_bytes;
  std::vector<std::size_t> firsts(by_signature_.size());
  std::vector<std::size_t> lasts(by_signature_.size());
  state_ = keyword_matcher().scan(text.substr(scanned_, length), state_,
                                  [&](auto keyword, std::size_t end) {
                                    if (firsts[keyword] == 0) firsts[keyword] = scanned_ + end;
                                    lasts[keyword] = scanned_ + end;
                                  });

  std::vector<std::pair<std::size_t, std::size_t>> hits;
  for (std::size_t keyword = 0; keyword < lasts.size(); ++keyword) {
    if (firsts[keyword] > 0 && by_signature_[keyword].empty())
      hits.emplace_back(firsts[keyword], keyword);
    if (lasts[keyword] > 0) hits.emplace_back(lasts[keyword], keyword);
  }
  std::ranges::sort(hits);
  std::size_t counted = 0;
  const auto count_up_to = [&](std::size_t end) {
    pending_.line += count_lines(text.substr(counted, end - counted));
    counted = end;
  };
  for (const auto& [end, keyword] : hits) {
    count_up_to(end - std::min(end, bytes_before));
    std::deque<Excerpt>& kept = by_signature_[keyword];
    if (kept.size() == excerpts_kept) kept.erase(kept.begin() + 1);
    kept.push_back({pending_.offset + counted, pending_.line,
                    std::string(text.substr(counted, end + bytes_after - counted))});
  }
  count_up_to(scanned_ + length - bytes_before);
  pending_.offset += counted;
  pending_.text.erase(0, counted);
  scanned_ = bytes_before;
}

std::vector<Excerpt> LogFilter::finish() && {
  std::vector<Excerpt> all = std::move(start_);
  all.push_back(std::move(pending_));
  for (std::deque<Excerpt>& kept : by_signature_) std::ranges::move(kept, std::back_inserter(all));
  std::ranges::sort(all, {}, &Excerpt::offset);

  std::vector<Excerpt> merged;
  for (Excerpt& excerpt : all) {
    const std::uint64_t end = merged.empty() ? 0 : merged.back().offset + merged.back().text.size();
    if (merged.empty() || excerpt.offset > end) {
      merged.push_back(std::move(excerpt));
    } else if (end - excerpt.offset < excerpt.text.size()) {
      merged.back().text.append(std::exchange(excerpt.text, {}), end - excerpt.offset);
    }
  }
  // Half a line could be misread: a prompt that has lost its label, or a number its last digits.
  for (Excerpt& excerpt : merged) {
    const std::size_t first = excerpt.text.find('\n');
    if (excerpt.offset > 0 && first < bytes_before / 2) {
      excerpt.text.erase(0, first + 1);
      ++excerpt.line;
    }
    const std::size_t last = excerpt.text.rfind('\n');
    if (&excerpt != &merged.back() && last != std::string::npos &&
        excerpt.text.size() - last < bytes_after / 2)
      excerpt.text.resize(last + 1);
  }
  return merged;
}

}  // namespace oomless::diagnose
