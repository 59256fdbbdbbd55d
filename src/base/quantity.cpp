#include "base/quantity.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/text.h"

namespace oomless {
namespace {

constexpr double max_duration_seconds = 366.0 * 24 * 3600;

struct Term {
  double number = 0;
  std::string unit;
};

/// Takes an unsigned number and the letters after it off the front of `text`.
std::optional<Term> take_term(std::string_view& text) {
  Term term;
  if (text.empty() || !(is_digit(text.front()) || text.front() == '.')) return std::nullopt;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), term.number);
  if (error != std::errc{}) return std::nullopt;
  text = trim(std::string_view(end, text.end()));
  std::size_t letters = 0;
  while (letters < text.size() && is_letter(text[letters])) ++letters;
  term.unit = lower(text.substr(0, letters));
  text = trim(text.substr(letters));
  return term;
}

std::optional<double> bytes_in(std::string_view unit) {
  if (unit.empty() || unit == "b" || unit == "bytes") return 1;
  const std::size_t power = std::string_view("kmgtpe").find(unit.front());
  if (power == std::string_view::npos) return std::nullopt;
  const std::string_view rest = unit.substr(1);
  if (rest.empty() || rest == "b") return std::pow(1000.0, power + 1);
  if (rest == "i" || rest == "ib") return std::pow(1024.0, power + 1);
  return std::nullopt;
}

std::optional<double> seconds_in(std::string_view unit) {
  if (unit == "ms") return 0.001;
  if (is_one_of(unit, {"", "s", "sec", "second", "seconds"})) return 1;
  if (is_one_of(unit, {"m", "min", "minute", "minutes"})) return 60;
  if (is_one_of(unit, {"h", "hour", "hours"})) return 3600;
  return std::nullopt;
}

}  // namespace

Result<Bytes> parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const std::optional<Term> term = take_term(rest);
  const std::optional<double> unit = term ? bytes_in(term->unit) : std::nullopt;
  if (!term || !unit || !rest.empty()) {
    return fail("{} is not a size; write it like 24GiB, 24 GB or 512M", in_quotes(text));
  }
  const double bytes = std::round(term->number * *unit);
  if (bytes >= 0x1p63) return fail("{} is too large a size", in_quotes(text));
  return Bytes{static_cast<std::uint64_t>(bytes)};
}

Result<Duration> parse_duration(std::string_view text) {
  std::string_view rest = trim(text);
  double seconds = 0;
  do {
    const std::optional<Term> term = take_term(rest);
    const std::optional<double> unit = term ? seconds_in(term->unit) : std::nullopt;
    if (!term || !unit || (term->unit.empty() && !rest.empty())) {
      return fail("{} is not a time; write it like 500ms, 30s or 5m", in_quotes(text));
    }
    seconds += term->number * *unit;
  } while (!rest.empty());
  if (seconds > max_duration_seconds) return fail("{} is longer than a year", in_quotes(text));
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

std::string format_size(Bytes size) {
  static constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (size.value < 1024) return fmt::format("{} B", size.value);
  double number = static_cast<double>(size.value) / 1024;
  std::size_t unit = 0;
  for (; number >= 1023.5; ++unit) number /= 1024;
  const int whole_digits = 1 + (number >= 9.995 ? 1 : 0) + (number >= 99.95 ? 1 : 0);
  return fmt::format("{:.{}f} {}", number, 3 - whole_digits, units.at(unit));
}

std::string format_count(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string format_duration(Duration duration) {
  const auto ms = std::chrono::round<std::chrono::milliseconds>(duration).count();
  if (ms < 1000) return fmt::format("{}ms", ms);
  if (ms % 60'000 == 0) return fmt::format("{}m", ms / 60'000);
  return fmt::format("{:g}s", static_cast<double>(ms) / 1000);
}

}  // namespace oomless
