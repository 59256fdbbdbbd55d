#include "measure/search/slo.h"

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"

namespace oomless::measure {

std::string Slo::words() const {
  std::vector<std::string> parts;
  if (first_token) parts.push_back("ttft=" + format_duration(*first_token));
  if (latency) parts.push_back("latency=" + format_duration(*latency));
  if (token_rate) parts.push_back(fmt::format("rate={:g}", *token_rate));
  return join(parts, ",");
}

std::string Slo::shortfall(const envelope::Cell& cell) const {
  if (first_token && cell.ttft_p95_s > to_seconds(*first_token))
    return fmt::format("the first token came too late: after {:.2f} s", *cell.ttft_p95_s);
  if (latency && cell.latency_p95_s > to_seconds(*latency))
    return fmt::format("answers took too long: {:.2f} s", *cell.latency_p95_s);
  if (token_rate && cell.token_rate_p5 && cell.token_rate_p5 < token_rate)
    return fmt::format("tokens came too slowly: {:.1f} a second", *cell.token_rate_p5);
  return "";
}

Result<Slo> parse_slo(std::string_view text) {
  Slo slo;
  for (const std::string_view part : split(text, ',')) {
    const std::size_t sign = std::min(part.find_first_of("=:<>"), part.size());
    const std::string name = lower(trim(part.substr(0, sign)));
    const std::string_view value =
        trim(part.substr(std::min(part.find_first_not_of("=:<>", sign), part.size())));
    if (is_one_of(name, {"ttft", "ttft_p95"})) {
      slo.first_token = TRY(parse_duration(value));
    } else if (is_one_of(name, {"latency", "latency_p95"})) {
      slo.latency = TRY(parse_duration(value));
    } else if (const auto rate = parse_number<double>(value); name == "rate" && rate > 0.0) {
      slo.token_rate = rate;
    } else {
      return fail("{} is not ttft=TIME, latency=TIME or rate=TOKENS_A_SECOND", in_quotes(part));
    }
  }
  return slo;
}

}  // namespace oomless::measure
