#pragma once

#include <string>
#include <vector>

#include "platform/net/upstream.h"
#include "watch/snapshot.h"

namespace oomless::watch {

/// Reads the activity of an engine that has not been identified, from the first route that has it.
class EnginePoller {
 public:
  EnginePoller(net::Url url, std::string key) : upstream_(std::move(url), std::move(key)) {}

  struct Reading {
    EngineFigures figures;
    bool is_asleep = false;
  };

  net::Task<Reading> poll(net::Waiter& waiter);

  /// Whether the engine has answered 401 since its routes were last tried from the first.
  [[nodiscard]] bool wants_key() const { return wants_key_; }

  [[nodiscard]] const std::string& tls_failure() const { return upstream_.tls_failure(); }

 private:
  net::Task<bool> is_asleep(net::Waiter& waiter);

  net::Upstream upstream_;
  std::vector<engine::ActivitySource> sources_ = engine::all_activity_sources();
  std::vector<engine::SleepCheck> sleep_checks_ = engine::all_sleep_checks();
  std::size_t source_ = 0;
  bool wants_key_ = false;
};

}  // namespace oomless::watch
