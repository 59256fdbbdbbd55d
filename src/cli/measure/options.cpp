#include "cli/measure/options.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/file_decoder.h"
#include "base/quantity.h"
#include "base/text.h"
#include "measure/load/trace.h"
#include "platform/host/files.h"
#include "platform/host/memory.h"

namespace oomless::cli {
namespace {

constexpr std::size_t longest_list = 64;
constexpr std::size_t most_variants = 16;
constexpr Bytes most_of_trace = mebibytes(64);
constexpr Bytes max_quality_file = mebibytes(64);
constexpr Tokens max_wave{1U << 26U};
constexpr std::uint64_t max_requests = 1'000'000;

template <class T>
auto as_list(std::uint64_t most) {
  return [most](std::string_view text) -> Result<std::vector<T>> {
    std::vector<T> values;
    for (const std::string_view item : split(text, ',')) {
      const Tokens count = TRY(as_tokens(trim(item)));
      if (count.value > most) return fail("{} is over the limit of {}", count.value, most);
      if (std::ranges::count(values, T{count.value}) == 0) values.push_back(T{count.value});
      if (values.size() > longest_list)
        return fail("it has more values than the limit of {}", longest_list);
    }
    return values;
  };
}

Result<double> as_factor(std::string_view text) {
  const std::optional<double> number = parse_number<double>(text);
  if (number >= 1e-3 && number <= 1e6) return *number;
  return fail("{} is not a number from 0.001 to 1000000", in_quotes(text));
}

Result<MeasureOptions::Variation> as_variation(std::string_view text) {
  const std::size_t equals = std::min(text.find('='), text.size());
  MeasureOptions::Variation variation;
  for (const std::string_view name : split(text.substr(0, equals), ','))
    variation.names.emplace_back(trim(name));
  for (const std::string_view value : split(text.substr(std::min(equals + 1, text.size())), ','))
    variation.values.emplace_back(trim(value));
  if (variation.values.size() < 2 || variation.values.size() > most_variants ||
      std::ranges::count(variation.values, "") > 0)
    return fail("{} is not FLAG=A,B with 2 to {} values, such as -ctk=f16,q4_0", in_quotes(text),
                most_variants);
  return variation;
}

/// Its start, in whole lines: a week's trace is longer than any run.
Result<std::vector<measure::Request>> read_trace_file(const std::string& path, std::uint64_t seed) {
  std::string text;
  FileDecoder decoder([&](std::string_view piece) { text += piece; });
  const Result<> read = host::read_stream(path, [&](std::string_view bytes) -> Result<> {
    TRY(decoder.feed(bytes));
    return text.size() < most_of_trace.value ? Result<>() : fail("enough");
  });
  const bool is_cut = text.size() >= most_of_trace.value;
  if (is_cut) {
    text.resize(most_of_trace.value);
    const std::size_t whole = text.rfind('\n') + 1;
    // A line that is too long stays, to be refused.
    if (text.size() - whole <= measure::max_trace_line.value) text.resize(whole);
  } else if (TRY(read); const std::optional<std::string> fault = TRY(decoder.finish())) {
    return fail("{}", *fault);
  }
  std::string_view rest = text;
  while (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  std::vector<measure::Request> requests = TRY(measure::read_trace(rest, seed));
  if (is_cut || requests.size() == measure::max_trace)
    complain(fmt::format("{}: only its first {} requests are read", printable(path),
                         format_count(requests.size())));
  return requests;
}

}  // namespace

std::vector<Option> MeasureOptions::options() {
  return {
      {"URL", "TEXT", "A server that is already running", into(url, as_server)},
      {"--out", "DIR", "Where the envelope goes. Default: ./envelope", into(out, as_text)},
      {"--max-duration", "TIME", "Of the whole run, once the engine is ready. Default: 10m",
       into(run.max_duration, parse_duration)},
      {"--prompt-tokens", "A,B",
       "The lengths of the prompts, such as 512,8K. Default: search for the boundary",
       into(run.grid.prompts, as_list<Tokens>(measure::max_tokens.value))},
      {"--output-tokens", "A,B", "The lengths of the answers. Default: 64",
       into(run.grid.outputs, as_list<Tokens>(measure::max_tokens.value))},
      {"--concurrency", "A,B",
       "Requests at once. Default: 1, or in a search up to the engine's slots",
       into(run.grid.concurrencies, as_list<std::uint64_t>(measure::max_concurrency))},
      {"--requests", "N", "In each cell, or with --rate in all. Default: three waves",
       into(run.requests, as_positive_count)},
      {"--shared-prefix", "N", "Tokens that all prompts start with. Default: none",
       into(run.shared_prefix, as_tokens)},
      {"--slo", "ttft=2s,latency=30s,rate=20",
       "What 95% of a cell's requests must meet for it to be approved",
       into(run.slo, measure::parse_slo)},
      {"--trace", "FILE",
       "Replay an Azure, BurstGPT or Mooncake trace, or serve's workload profile",
       into(trace, as_text)},
      {"--speed", "X", "Replay it this many times as fast", into(speed, as_factor)},
      {"--rate", "N",
       "Requests a second, at random times, with the sizes of the trace or the lists",
       into(rate, as_factor)},
      {"--soak", "TIME",
       "Steady load that tells a plateau from growth. Default: 20s after a search",
       into(run.soak, parse_duration)},
      {"--overlap", "", "Start a second replica beside the loaded one",
       into(run.overlap, as_switch)},
      {"--quality", "FILE", "Your own prompts and checks, as JSON lines", into(quality, as_text)},
      {"--vary", "FLAG=A,B", "Measure the command with each value, and compare them",
       into(vary, as_variation)},
      {"--margin", "SIZE|N%", "What the memory request adds to the peak. Default: 10%",
       into(margin, plan::parse_margin)},
      {"--model", "NAME", "The model to ask for. Default: the server's first",
       into(run.model, as_text)},
      {"--engine", "NAME",
       "llama.cpp, ollama, vllm, sglang or transformers. Default: by the command",
       into(engine, engine::parse_kind)},
      {"--api-key", "KEY", "The key to send. Default: OOMLESS_API_KEY, or the command's own",
       into(run.key, as_key)},
      {"--pid", "N", "With a URL: the engine's process, whose memory is then read",
       into(run.pid, as_positive_count)},
      {"--request-timeout", "TIME", "After which a request has failed. Default: 5m",
       into(run.timeout, parse_duration)},
      {"--seed", "N", "For the prompts. Default: new ones in each run, which no cache has",
       into(seed, as_count)},
      {"--resume", "", "Go on with the run in --out", into(resume, as_switch)},
      {"--yes", "", "Do not ask before loading a server that is not local", into(yes, as_switch)},
      {"--json", "", "Print the envelope as one JSON object", into(json, as_switch)},
  };
}

Result<measure::Options> MeasureOptions::resolve(const Invocation& invocation) const {
  if (url.has_value() == !invocation.command.empty())
    return fail("measure needs either a URL, or an engine command after --");
  if (url && (vary || run.overlap || engine))
    return fail("--vary, --overlap and --engine need an engine command after --");
  if (!url && run.pid) return fail("--pid is for a URL");
  if (speed && (!trace || rate)) return fail("--speed needs --trace, and contradicts --rate");
  if (run.max_duration < std::chrono::seconds(1)) return fail("--max-duration must be at least 1s");
  if (run.soak >= run.max_duration)
    return fail("--soak must be shorter than --max-duration, which is {}",
                format_duration(run.max_duration));
  if (run.requests > max_requests) return fail("--requests is over the limit of {}", max_requests);
  if (run.pid) TRY(at("--pid", host::read_process_memory(*run.pid)));
  measure::Options options = run;
  measure::Grid& grid = options.grid;
  if (grid.is_given() && !grid.concurrencies.empty() &&
      std::ranges::max(grid.prompts) * std::ranges::max(grid.concurrencies) > max_wave)
    return fail("the prompts of one cell are over the limit of {} tokens",
                format_count(max_wave.value));
  options.seed = seed.value_or(std::random_device()());
  options.key = TRY(key_or_variable(run.key, invocation.environment));
  if (url) options.url = *url;

  // A schedule is the same in each run, so that two can be compared.
  const std::uint64_t schedule_seed = seed.value_or(0);
  if (trace) options.schedule = TRY(at(printable(*trace), read_trace_file(*trace, schedule_seed)));
  if (rate && !trace) {
    if (!grid.is_given() || !grid.concurrencies.empty())
      return fail("--rate needs --trace or --prompt-tokens, and contradicts --concurrency");
    const auto count = run.requests.value_or(static_cast<std::uint64_t>(
        std::clamp<double>(std::round(*rate * 60), 1, measure::max_trace)));
    for (std::uint64_t i = 0; i < count; ++i) {
      options.schedule.push_back(
          {grid.prompts[i % grid.prompts.size()],
           grid.outputs.empty() ? measure::usual_output
                                : grid.outputs[i / grid.prompts.size() % grid.outputs.size()]});
    }
    grid = {};
  }
  if (trace && run.requests < options.schedule.size() && run.requests)
    options.schedule.resize(*run.requests);
  if (rate) measure::schedule(options.schedule, *rate, schedule_seed);
  for (measure::Request& request : options.schedule)
    request.due = std::chrono::round<Duration>(
        std::min(request.due / speed.value_or(1), options.max_duration * 2.0));
  if (quality) {
    const std::string text = TRY(host::read_text(*quality, max_quality_file));
    options.questions = TRY(at(printable(*quality), measure::read_questions(text)));
    std::string all = text;
    std::erase_if(all, [](char c) { return c == '\r' || c == '\n' || c == ' '; });
    options.questions_digest = digest(all);
  }
  return options;
}

std::string describe_load(const measure::Options& options) {
  std::vector<std::string> words;
  const auto add = [&](std::string_view name, const auto& values, auto number) {
    std::vector<std::string> items;
    items.reserve(values.size());
    for (const auto& value : values) items.push_back(std::to_string(std::invoke(number, value)));
    if (!items.empty()) words.push_back(fmt::format("{} {}", name, join(items, ",")));
  };
  add("--prompt-tokens", options.grid.prompts, &Tokens::value);
  add("--output-tokens", options.grid.outputs, &Tokens::value);
  add("--concurrency", options.grid.concurrencies, std::identity());
  if (options.requests) words.push_back(fmt::format("--requests {}", *options.requests));
  if (options.shared_prefix > Tokens{})
    words.push_back(fmt::format("--shared-prefix {}", options.shared_prefix.value));
  if (!options.schedule.empty())
    words.push_back(fmt::format("a schedule of {} requests over {:.0f} s", options.schedule.size(),
                                to_seconds(options.schedule.back().due)));
  return words.empty() ? "search" : join(words, " ");
}

}  // namespace oomless::cli
