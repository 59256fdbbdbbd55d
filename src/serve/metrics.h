#pragma once

#include <memory>
#include <string>

#include "admission/scheduler.h"
#include "serve/record.h"

namespace oomless::serve {

class Metrics {
 public:
  Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  void count(const Record& record);
  void count_restart();

  /// In Prometheus's text format. `held` is the size of the request bodies in memory.
  [[nodiscard]] std::string render(const admission::Scheduler& scheduler, Bytes held);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace oomless::serve
