#pragma once

// The flight record, `oomless.flight/1`: JSON lines of one width, so that each is replaced by one
// write within one page, which a kill cannot tear. docs/diagnose.md lists the fields.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace oomless::diagnose {

inline constexpr std::string_view flight_schema = "oomless.flight/1";
inline constexpr std::string_view any_flight_schema =
    "oomless.flight/";  ///< How each version starts.

/// It holds only numbers and constants, never a prompt. Times are seconds from the engine's start.
class FlightRecord {
 public:
  struct Start {
    std::string_view engine;
    std::int64_t unix_time = 0;
    Bytes host_limit;
    bool limit_is_cgroups = false;
  };
  struct Sample {
    double time = 0;
    std::optional<Bytes> host;
    std::optional<Bytes> gpu;  ///< Of the fullest GPU.
    std::uint64_t running = 0;
    std::uint64_t waiting = 0;
    Tokens reserved;
  };
  struct Request {
    double time = 0;
    Bytes body;
    std::optional<Tokens> prompt;
    Tokens reserved;
  };
  struct End {
    double time = 0;
    std::string_view how;  ///< `stopped`, `hung`, `exited` or `signalled`.
    int code = 0;

    // While the engine ran, where the kernel counts them.
    std::optional<std::uint64_t> oom_kills;
    std::optional<std::uint64_t> limit_hits;
  };

  /// `store` is given each change to the text.
  FlightRecord(const Start& start, std::function<void(std::size_t, std::string_view)> store);

  void note_ready(double time, Tokens pool, Tokens window, std::uint64_t sequences);
  void note_sample(const Sample& sample);

  /// Returns the request's place, unless all are taken by others that still run.
  [[nodiscard]] std::optional<std::size_t> note_request(const Request& request);

  /// `was_lost` says that the engine failed it.
  void note_request_over(std::size_t place, double time, bool was_lost);

  void note_end(const End& end);
  void note_verdict(std::string_view verdict);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  static constexpr std::size_t recent_samples = 120;
  static constexpr std::size_t older_samples = 128;
  static constexpr std::size_t requests = 256;

  void put(std::size_t slot, std::string_view line);

  std::function<void(std::size_t, std::string_view)> store_;
  std::string text_;
  std::uint64_t samples_ = 0;
  std::uint64_t stride_ = 1;  ///< One sample in this many is kept in `older_`.
  std::vector<Sample> older_;
  Bytes host_peak_;
  Bytes gpu_peak_;
  std::array<std::optional<Request>, requests> running_;
  std::size_t next_place_ = 0;
};

}  // namespace oomless::diagnose
