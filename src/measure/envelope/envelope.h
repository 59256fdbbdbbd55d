#pragma once

// The record of a measured run. docs/measure.md describes its fields, which have these names.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"

namespace oomless::envelope {

inline constexpr std::string_view schema = "oomless.envelope/1";
inline constexpr Bytes max_file = mebibytes(32);

/// What it was measured on. An empty text and an absent figure are not known.
struct Setup {
  std::string model;
  std::string revision;
  std::string quantization;
  std::string engine;
  std::string release;
  std::optional<std::map<std::string, std::string, std::less<>>> flags;
  std::string cpu;
  std::optional<std::vector<std::string>> gpus;
  std::optional<Bytes> host_limit_bytes;
  std::optional<Bytes> gpu_limit_bytes;

  // As the engine reports them, or else as the plan has them.
  std::optional<Tokens> kv_tokens;
  std::optional<Tokens> max_context;
  std::optional<std::uint64_t> max_sequences;
};

enum class Status { approved, degraded, rejected, failed, skipped };

[[nodiscard]] std::string_view name_of(Status status);

/// One load, and how it went. Times are of the completed requests alone.
struct Cell {
  std::string kind = "grid";  ///< Or a scenario's name, with the sizes of its longest request.
  Tokens prompt_tokens;
  Tokens output_tokens;
  std::uint64_t concurrency = 0;
  Status status = Status::skipped;
  std::string reason;

  std::uint64_t completed = 0;
  std::uint64_t rejected = 0;
  std::uint64_t failed = 0;
  std::uint64_t samples = 0;
  std::optional<double> ttft_p50_s;
  std::optional<double> ttft_p95_s;
  std::optional<double> latency_p50_s;
  std::optional<double> latency_p95_s;
  std::optional<double> token_rate_p50;  ///< Of one request, after its first token.
  std::optional<double> token_rate_p5;
  std::optional<double> throughput;  ///< Output tokens a second, of all.
  std::optional<double> queue_wait_mean_s;
  std::optional<std::uint64_t> preemptions;
  std::optional<Tokens> output_tokens_mean;

  // The most requests that were between their first token and their last, and the most tokens that
  // those had.
  std::uint64_t overlap = 0;
  Tokens held_tokens;

  std::optional<Bytes> peak_host_bytes;
  std::optional<Bytes> peak_gpu_bytes;

  // The mean of each wave. Requests of one wave are not independent, and waves nearly are.
  std::vector<double> wave_ttft_s;
  std::vector<double> wave_latency_s;

  double start_s = 0;
  double duration_s = 0;
  bool other_traffic = false;
  bool generator_bound = false;

  [[nodiscard]] bool is_scenario() const { return kind != "grid"; }
  [[nodiscard]] Tokens context() const { return prompt_tokens + output_tokens; }
  [[nodiscard]] bool went_wrong() const {
    return status != Status::approved && status != Status::skipped;
  }
};

struct Limits {
  Tokens kv_tokens;
  Tokens max_context;
  std::uint64_t max_sequences = 0;
};

struct Recovery {
  std::string after;                    ///< `overload` or `cancellation`.
  std::optional<double> works_after_s;  ///< Absent where a short request never worked again.
  std::optional<Bytes> memory_before_bytes;
  std::optional<Bytes> memory_after_bytes;
  std::optional<bool> memory_returned;
  std::optional<bool> abandoned_work_runs;
};

struct Soak {
  std::string verdict;  ///< `plateau`, `growth` or `unknown`.
  std::uint64_t requests = 0;
  double duration_s = 0;
  std::optional<Bytes> first_bytes;
  std::optional<Bytes> last_bytes;
  std::optional<double> bytes_per_request;  ///< Over its second half.
};

struct Overlap {
  std::optional<double> second_ready_s;
  std::string reason;  ///< Why it did not start.
};

struct Quality {
  std::string file_digest;
  std::vector<bool> passed;
  std::vector<std::string> answer_digests;
};

struct Sample {
  double t = 0;
  std::optional<Bytes> host_bytes;
  std::optional<Bytes> gpu_bytes;
};

struct Memory {
  std::optional<Bytes> idle_host_bytes;
  std::optional<Bytes> peak_host_bytes;
  std::optional<Bytes> peak_unreclaimable_bytes;

  // With a shared page counted for each process. Where they are absent, all host figures are so.
  std::optional<Bytes> idle_rss_bytes;
  std::optional<Bytes> peak_rss_bytes;

  std::optional<Bytes> peak_gpu_bytes;
  std::optional<Bytes> request_bytes;  ///< What to set as a container's request and limit.
  std::string request_basis;
  std::vector<Sample> timeline;

  [[nodiscard]] bool sums_rss() const { return peak_host_bytes && !peak_rss_bytes; }
};

struct Prediction {
  Limits capacity;
  Bytes host_bytes;
  Bytes host_high_bytes;
  std::optional<Bytes> gpu_bytes;
  std::optional<Bytes> gpu_high_bytes;
};

struct Envelope {
  std::string date;
  bool complete = false;
  Setup setup;
  std::string load;  ///< The options that shape the cells, so that a run can be resumed.
  std::string slo;
  std::optional<double> cold_start_s;
  std::optional<Limits> limits;
  std::vector<std::string> beyond;
  std::vector<Cell> cells;
  std::vector<Cell> scenarios;
  std::vector<Recovery> recovery;
  std::optional<Soak> soak;
  std::optional<Overlap> overlap;
  std::optional<Quality> quality;
  Memory memory;
  std::optional<Prediction> predicted;
  std::vector<std::string> warnings;
};

[[nodiscard]] std::string to_json(const Envelope& envelope);

/// Errors name the field.
[[nodiscard]] Result<Envelope> from_json(const std::string& text);

/// The widest limits that hold nothing that went wrong, and that approved loads have reached.
[[nodiscard]] std::optional<Limits> approved_limits(const Envelope& envelope);

/// What happened to the loads just outside them, in sentences.
[[nodiscard]] std::vector<std::string> describe_beyond(const Envelope& envelope);

struct Difference {
  std::string what;
  std::string before;
  std::string after;

  [[nodiscard]] std::string words() const;
};

/// Among the things that both know. A consequence of another difference is left out.
[[nodiscard]] std::vector<Difference> differences(const Setup& before, const Setup& after);

/// The same in one clause. Empty where nothing differs.
[[nodiscard]] std::string staleness(const Setup& measured, const Setup& now);

/// `2 x (4,000 + 64)`.
[[nodiscard]] std::string label_of(const Cell& cell);

}  // namespace oomless::envelope
