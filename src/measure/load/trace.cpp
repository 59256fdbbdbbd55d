#include "measure/load/trace.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include <boost/tokenizer.hpp>
#include <re2/re2.h>

#include "base/input.h"
#include "base/json_text.h"
#include "base/quantity.h"
#include "base/text.h"
#include "measure/load/prompts.h"

namespace oomless::measure {
namespace {

constexpr std::size_t lines_to_header = 20;
constexpr double longest_span = 1e9;

struct Row {
  double seconds = 0;
  Request request;
};

double uniform(std::uint64_t& state) {
  return static_cast<double>(next_random(state) >> 11U) * 0x1p-53;
}

Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(
      std::chrono::duration<double>(std::min(seconds, longest_span)));
}

Result<Tokens> read_count(std::string_view text) {
  static const RE2 grouped(R"(\d{1,3}(?:[,. '\x{A0}\x{202F}\x{2019}]\d{3})+)");

  std::string digits(text);
  if (RE2::FullMatch(text, grouped)) std::erase_if(digits, std::not_fn(is_digit));
  std::ranges::replace(digits, ',', '.');
  const double count = parse_number<double>(digits).value_or(-1);
  if (count >= 0 && count <= static_cast<double>(max_tokens.value) && count == std::floor(count))
    return scaled(Tokens{1}, count);
  return fail("{} is not a number of tokens up to {}", in_quotes(text), max_tokens.value);
}

/// Only the differences between times matter.
class TimeReader {
 public:
  Result<double> read(std::string_view text) {
    static const RE2 stamp(
        R"((?i)(.*?)[T ,]*\b(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?) ?([AP]M)? ?(?:Z|UTC|([+-]\d\d):?(\d\d))?)");
    static const RE2 iso(R"((\d{4})[-/.](\d\d?)[-/.](\d\d?))");
    std::string number(text);
    std::ranges::replace(number, ',', '.');
    if (const auto seconds = parse_number<double>(number); seconds && std::isfinite(*seconds))
      return *seconds;
    std::string date;
    std::string half;
    std::string zone_hours;
    std::string zone_minutes;
    double hours = 0;
    double minutes = 0;
    std::string spaced(text);
    if (spaced.size() > 11 && spaced[10] == 'T') spaced[10] = ' ';
    if (!RE2::FullMatch(spaced, stamp, &date, &hours, &minutes, &number, &half, &zone_hours,
                        &zone_minutes))
      return fail(
          "{} is neither seconds nor a time with its seconds, such as 2024-05-01 18:15:46.68",
          in_quotes(text));
    std::ranges::replace(number, ',', '.');
    if (!half.empty()) hours = std::fmod(hours, 12) + (lower(half) == "pm" ? 12 : 0);
    if (!zone_hours.empty())
      minutes -= (zone_hours[0] == '-' ? -1 : 1) *
                 (60 * *parse_number<int>(zone_hours.substr(1)) + *parse_number<int>(zone_minutes));
    double days = 0;
    if (int year = 0, month = 0, day = 0; RE2::FullMatch(date, iso, &year, &month, &day)) {
      days = static_cast<double>(
          std::chrono::sys_days(std::chrono::year(year) / month / day).time_since_epoch().count());
    } else if (date != (other_date_ = other_date_.value_or(date))) {
      return fail("{} and {} could be read in two ways: write dates as 2024-05-01",
                  in_quotes(*other_date_), in_quotes(date));
    }
    if (!first_day_) first_day_ = days;
    return ((days - *first_day_) * 24 + hours) * 3600 + minutes * 60 +
           parse_number<double>(number).value_or(0);
  }

 private:
  std::optional<std::string> other_date_;
  std::optional<double> first_day_;
};

std::vector<std::string> cells_of(std::string_view line, char separator) {
  using Csv = boost::escaped_list_separator<char>;
  const Csv dialect(/*escapes*/ "", std::string(1, separator), /*quotes*/ "\"");
  std::vector<std::string> cells;
  for (const std::string& cell :
       boost::tokenizer<Csv, std::string_view::const_iterator>(line, dialect))
    cells.emplace_back(trim(cell));
  return cells;
}

class TableReader {
 public:
  /// Says whether the line is the header.
  bool find_header(std::string_view line) {
    constexpr std::array<std::string_view, 3> names{
        "timestamp time", "contexttokens requesttokens inputlength prompttokens",
        "generatedtokens responsetokens outputlength outputtokens"};
    for (const char separator : {',', ';', '\t', '|'}) {
      const std::vector<std::string> cells = cells_of(line, separator);
      for (std::size_t i = 0; i < names.size(); ++i) {
        const auto is_it = [&](const std::string& cell) {
          return lists_word(names.at(i), letters_and_digits(cell));
        };
        columns_.at(i) =
            static_cast<std::size_t>(std::ranges::find_if(cells, is_it) - cells.begin());
      }
      separator_ = separator;
      if (std::ranges::max(columns_) < cells.size()) return true;
    }
    return false;
  }

  Result<std::optional<Row>> read(std::string_view line) {
    if (letters_and_digits(line).empty() || line.starts_with('#')) return std::nullopt;
    const std::vector<std::string> cells = cells_of(line, separator_);
    if (cells.size() <= std::ranges::max(columns_))
      return fail("it has {} columns, fewer than the header", cells.size());
    if (is_one_of(letters_and_digits(cells[columns_[0]]), {"timestamp", "time"}))
      return std::nullopt;  // Files that were joined.
    return Row{TRY(clock_.read(cells[columns_[0]])),
               {TRY(read_count(cells[columns_[1]])), TRY(read_count(cells[columns_[2]]))}};
  }

 private:
  char separator_ = ',';
  std::array<std::size_t, 3> columns_{};
  TimeReader clock_;
};

Result<std::optional<Row>> read_mooncake(std::string_view line) {
  TRY(json::validate(line));
  const auto milliseconds = parse_number<double>(json::member(line, "timestamp"));
  if (!milliseconds) return fail("it has no `timestamp`, in milliseconds");
  Row row{*milliseconds / 1000,
          {TRY(at("input_length", read_count(json::member(line, "input_length")))),
           TRY(at("output_length", read_count(json::member(line, "output_length"))))}};
  for (json::Items id(json::member(line, "hash_ids")); id.next();)
    row.request.blocks.push_back(
        static_cast<std::uint64_t>(json::to_integer(id.value()).value_or(0)));
  return row;
}

Result<std::vector<Request>> draw_from_profile(std::string_view profile, std::uint64_t seed) {
  if (profile.size() > max_trace_line.value)
    return fail("the profile is larger than the limit of {}", format_size(max_trace_line));
  TRY(json::validate(profile));
  if (const std::string format = json::to_text(json::member(profile, "schema"));
      format != "oomless.workload/1")
    return fail("its format is {}, and this release reads oomless.workload/1", in_quotes(format));
  const std::int64_t count = json::to_integer(json::member(profile, "requests")).value_or(0);
  if (count <= 0) return fail("the profile has no requests");
  std::vector<Request> requests(std::min(static_cast<std::size_t>(count), max_trace));
  for (const auto& [name, field] :
       {std::pair("prompt_tokens", &Request::prompt), {"output_tokens", &Request::output}}) {
    std::vector<Tokens> values;
    for (json::Items value(json::member(json::member(profile, name), "percentiles")); value.next();)
      values.push_back(std::max(TRY(at(name, read_count(value.value()))), Tokens{1}));
    if (values.empty()) return fail("{} has no percentiles", name);
    for (Request& request : requests) request.*field = values[next_random(seed) % values.size()];
    requests[next_random(seed) % requests.size()].*field =
        values.back();  // The largest is what matters.
  }
  const double span = parse_number<double>(json::member(profile, "span_s")).value_or(0);
  schedule(requests, static_cast<double>(count) / std::max(span, 1e-3), seed);
  return requests;
}

}  // namespace

void schedule(std::vector<Request>& requests, double rate, std::uint64_t seed) {
  double seconds = 0;
  for (Request& request : requests) {
    request.due = from_seconds(seconds);
    seconds -= std::log1p(-uniform(seed)) / rate;
  }
}

Result<std::vector<Request>> read_trace(std::string_view text, std::uint64_t seed) {
  TRY(refuse_stand_in(text));
  const bool is_json = trim(text).starts_with('{');
  if (is_json && contains(text, "\"oomless.workload/")) return draw_from_profile(trim(text), seed);
  TableReader table;
  bool has_header = is_json;
  std::vector<Row> rows;
  const char line_end = contains(text, "\n") ? '\n' : '\r';
  for (std::size_t number = 1; !text.empty() && rows.size() < max_trace; ++number) {
    const std::string_view line = text.substr(0, text.find(line_end));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.size() > max_trace_line.value)
      return fail("line {} is longer than the limit of {}", number, format_size(max_trace_line));
    if (!has_header) {
      if (number > lines_to_header) break;
      has_header = table.find_header(line);
      continue;
    }
    if (trim(line).empty()) continue;
    Result<std::optional<Row>> read = is_json ? read_mooncake(trim(line)) : table.read(line);
    if (!read) return fail("line {}: {}", number, read.error().message);
    std::optional<Row>& row = *read;
    // BurstGPT marks a request that failed by an answer of no tokens.
    if (row && row->request.output > Tokens{} && row->request.prompt > Tokens{})
      rows.push_back(std::move(*row));
  }
  if (!has_header) {
    return fail(
        "it is not a trace: no line at its top has Azure's columns (TIMESTAMP, ContextTokens, "
        "GeneratedTokens) or BurstGPT's (Timestamp, Request tokens, Response tokens)");
  }
  if (rows.empty()) return fail("it has no request");
  std::ranges::stable_sort(rows, {}, &Row::seconds);
  std::vector<Request> requests;
  for (Row& row : rows) {
    row.request.due = from_seconds(row.seconds - rows.front().seconds);
    requests.push_back(std::move(row.request));
  }
  return requests;
}

}  // namespace oomless::measure
