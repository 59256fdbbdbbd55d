#include "measure/load/workload.h"

#include <algorithm>
#include <cmath>

#include "base/file_decoder.h"
#include "base/quantity.h"
#include "base/text.h"
#include "measure/load/trace.h"
#include "platform/host/files.h"

namespace oomless::measure {
namespace {

constexpr Bytes max_trace_bytes = mebibytes(64);
constexpr Bytes max_quality_file = mebibytes(64);

/// Reads only its start, in whole lines: a week's trace is longer than any run.
Result<std::vector<Request>> read_trace_file(const std::string& path, std::uint64_t seed,
                                             const std::function<void(std::string_view)>& notify) {
  std::string text;
  FileDecoder decoder([&](std::string_view piece) { text += piece; });
  const Result<> read = host::read_stream(path, [&](std::string_view bytes) -> Result<> {
    TRY(decoder.feed(bytes));
    return text.size() < max_trace_bytes.value ? Result<>() : fail("enough");
  });
  const bool is_cut = text.size() >= max_trace_bytes.value;
  if (is_cut) {
    text.resize(max_trace_bytes.value);
    const std::size_t whole = text.rfind('\n') + 1;
    // A line that is too long stays, to be refused.
    if (text.size() - whole <= max_trace_line.value) text.resize(whole);
  } else if (TRY(read); const std::optional<std::string> fault = TRY(decoder.finish())) {
    return fail("{}", *fault);
  }
  std::string_view rest = text;
  while (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  std::vector<Request> requests = TRY(read_trace(rest, seed));
  if (is_cut || requests.size() == max_trace)
    notify(fmt::format("{}: only its first {} requests are read", printable(path),
                       format_count(requests.size())));
  return requests;
}

/// Goes round the grid's sizes. Without a `count`, it lasts a minute at `rate`.
std::vector<Request> requests_of_grid(const Grid& grid, std::optional<std::uint64_t> count,
                                      double rate) {
  std::vector<Request> requests(count.value_or(
      static_cast<std::uint64_t>(std::clamp<double>(std::round(rate * 60), 1, max_trace))));
  for (std::size_t i = 0; i < requests.size(); ++i) {
    requests[i].prompt = grid.prompts[i % grid.prompts.size()];
    requests[i].output = grid.outputs.empty()
                             ? usual_output
                             : grid.outputs[i / grid.prompts.size() % grid.outputs.size()];
  }
  return requests;
}

}  // namespace

Result<> load_workload(const Workload& workload, Options& options,
                       const std::function<void(std::string_view)>& notify) {
  if (const std::optional<std::string>& path = workload.trace_file) {
    options.schedule = TRY(at(printable(*path), read_trace_file(*path, workload.seed, notify)));
    if (options.requests && *options.requests < options.schedule.size())
      options.schedule.resize(*options.requests);
  } else if (workload.rate) {
    options.schedule = requests_of_grid(options.grid, options.requests, *workload.rate);
    options.grid = {};
  }
  if (workload.rate) schedule(options.schedule, *workload.rate, workload.seed);
  for (Request& request : options.schedule) {
    request.due = std::chrono::round<Duration>(
        std::min(request.due / workload.speed.value_or(1), options.max_duration * 2.0));
  }
  if (const std::optional<std::string>& path = workload.quality_file) {
    std::string text = TRY(host::read_text(*path, max_quality_file));
    options.questions = TRY(at(printable(*path), read_questions(text)));
    std::erase_if(text, [](char c) { return c == '\r' || c == '\n' || c == ' '; });
    options.questions_digest = digest(text);
  }
  return {};
}

}  // namespace oomless::measure
