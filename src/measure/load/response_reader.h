#pragma once

#include <string_view>

#include "measure/load/prompts.h"

namespace oomless::measure {

/// Reads the response to one request into its result.
class ResponseReader {
 public:
  ResponseReader(const Request& request, RequestResult& result)
      : request_(request), result_(result) {}

  /// Takes the whole events off `stream`.
  void take_events(std::string_view& stream, double now);

  /// For a status other than 200.
  void refuse(std::string_view body);

  /// Once the stream has ended, in whichever way.
  void conclude(const TokenCalibration& calibration, double now);

  /// What the engine holds for it, as far as it shows.
  [[nodiscard]] Tokens held() const {
    return result_.first_token ? request_.prompt + events_ : Tokens{};
  }

  /// How much may arrive unread: only the first token and the end are timed, and `held` may lag by
  /// a 32nd.
  [[nodiscard]] std::size_t untimed_bytes() const;

 private:
  void fail_with(std::string reason);

  const Request& request_;
  RequestResult& result_;
  Tokens events_;
  std::size_t shortest_event_ = SIZE_MAX;
  std::optional<Tokens> counted_;
  std::optional<double> prefill_;
  std::string finish_;
  bool is_whole_ = false;
};

}  // namespace oomless::measure
