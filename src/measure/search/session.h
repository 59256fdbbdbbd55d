#pragma once

#include <csignal>
#include <functional>
#include <optional>

#include "measure/load/generator.h"
#include "measure/load/quality.h"
#include "measure/options.h"
#include "measure/search/search.h"
#include "measure/search/statistics.h"
#include "measure/target/engine_process.h"
#include "measure/target/memory_sampler.h"

namespace oomless::measure {

/// How a session reports its progress, and learns that it has to stop.
struct Observer {
  std::function<void(std::string_view doing, double share, Duration left)> progress;
  std::function<void(const envelope::Cell&)> finished;
  const volatile std::sig_atomic_t* is_interrupted = nullptr;
};

/// Runs the loads of one measurement into an envelope. Loads that it already has are not repeated.
class Session {
 public:
  /// `save` is called whenever the envelope has gained a result.
  Session(const Options& options, envelope::Envelope& envelope, Observer observer,
          std::function<Result<>()> save);

  /// Starts the engine or reaches it, and completes `setup`.
  [[nodiscard]] Result<> open(envelope::Setup& setup);

  [[nodiscard]] Result<> run();

 private:
  /// Gives the next wave, or none, knowing the earlier ones.
  using Load = std::function<std::vector<Request>(const std::vector<Wave>& so_far)>;

  // session.cpp
  [[nodiscard]] double now() const { return earlier_seconds_ + to_seconds(Clock::now() - opened_); }
  [[nodiscard]] Duration time_left() const { return deadline_ - Clock::now(); }
  [[nodiscard]] bool is_interrupted() const { return *observer_.is_interrupted != 0; }
  [[nodiscard]] bool may_continue() const;
  [[nodiscard]] std::string why_skipped() const;
  MemorySampler::Usage sample() { return sampler_.sample(now(), /*counts=*/!has_second_replica_); }
  bool tick();
  bool rest();
  [[nodiscard]] Result<double> start_engine();
  [[nodiscard]] envelope::Cell try_cell(Tokens prompt, Tokens output, std::uint64_t concurrency);
  envelope::Cell run_load(envelope::Cell cell, const Load& load);
  void keep(const envelope::Cell& cell);
  void warn(const std::string& sentence);

  // scenarios.cpp
  [[nodiscard]] bool has_run(std::string_view scenario) const;
  [[nodiscard]] bool has_tried_recovery(std::string_view after) const;
  void recover(std::string after, std::optional<Bytes> before);

  void replay();
  void ask_questions();
  void mix(const envelope::Limits& limits);
  void overload(const envelope::Limits& limits);
  void cancel(const envelope::Limits& limits);
  void soak(const envelope::Limits& limits, Duration duration);
  void overlap(const envelope::Limits& limits);

  const Options& options_;
  envelope::Envelope& envelope_;
  Observer observer_;
  std::function<Result<>()> save_;
  Target target_;
  LoadGenerator generator_;
  MemorySampler sampler_;
  std::optional<EngineProcess> engine_;

  Instant opened_ = Clock::now();
  Instant began_;
  Instant deadline_ = Instant::max();  ///< Of the part that is running.
  Instant end_ = Instant::max();
  double earlier_seconds_ = 0;
  std::string doing_;
  double share_ = 0;
  unsigned restarts_ = 0;
  std::uint64_t last_in_flight_ = 0;
  bool has_second_replica_ = false;
  bool is_lost_ = false;
  Result<> saved_;
};

}  // namespace oomless::measure
