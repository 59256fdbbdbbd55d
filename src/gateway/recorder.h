#pragma once

#include <array>
#include <optional>
#include <string>

#include "admission/scheduler.h"
#include "diagnose/flight_record.h"
#include "diagnose/sieve.h"
#include "gateway/record.h"
#include "gateway/terms.h"
#include "platform/host/child_process.h"
#include "platform/host/memory.h"
#include "platform/host/nvml.h"

namespace oomless::gateway {

/// Keeps the flight record of a wrapped engine, and diagnoses its death. It does nothing before
/// `begin`.
class Recorder {
 public:
  /// Keeps a request in the record while the engine has it.
  class Flight {
   public:
    Flight(Recorder& recorder, const Record& record);
    Flight(const Flight&) = delete;
    Flight& operator=(const Flight&) = delete;
    ~Flight();

    bool was_lost = false;

   private:
    Recorder& recorder_;
    std::uint64_t run_;
    std::optional<std::size_t> place_;
  };

  /// For each start of the engine. Returns what passes its output on, and reads it on the way.
  [[nodiscard]] host::ChildProcess::Listener begin(const Options& options);

  void note_ready(const Terms& terms);
  void note_sample(std::optional<Bytes> host, const admission::Scheduler& scheduler);
  void note_stop();

  /// Once its output has been read. Without an ending, it hung.
  void note_death(std::optional<host::Ending> ending);

 private:
  void open_file();
  [[nodiscard]] double now() const { return to_seconds(Clock::now() - started_); }

  const Options* options_ = nullptr;
  std::uint64_t run_ = 0;
  Instant started_;
  bool has_ended_ = false;
  host::Descriptor file_;
  std::optional<diagnose::FlightRecord> record_;
  std::optional<diagnose::Sieve> output_;
  host::Memory memory_;
  host::Nvml nvml_;

  /// A kill long before the engine's death was someone else's. The older of these is the base.
  std::array<host::OomCounts, 2> counts_;
  Instant counted_;
};

}  // namespace oomless::gateway
