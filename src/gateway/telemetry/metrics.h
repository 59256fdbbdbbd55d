#pragma once

#include <memory>
#include <string>

#include "gateway/telemetry/request_record.h"

namespace oomless::gateway {

struct Gateway;

class Metrics {
 public:
  Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  void count(const RequestRecord& record);
  void count_restart();
  void count_ejection();

  /// In Prometheus's text format.
  [[nodiscard]] std::string render(const Gateway& gateway);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace oomless::gateway
