#include "gateway/telemetry/log.h"

#include <fmt/format.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include "gateway/telemetry/shared_output.h"

namespace oomless::gateway {
namespace {

/// A system call for each line would be a tenth of what a request costs.
class BatchingSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    constexpr std::size_t batch_bytes = 3500;  // What a pipe takes whole.
    formatter_->format(message, lines_);
    if (lines_.size() >= batch_bytes) flush_();
  }
  void flush_() override {
    if (lines_.size() > 0) write_own_lines({lines_.data(), lines_.size()});
    lines_.clear();
  }

  spdlog::memory_buf_t lines_;
};

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("oomless", std::make_shared<BatchingSink>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %n %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

}  // namespace

void flush_log() { logger().flush(); }

void log_info(std::string_view message) {
  logger().log(spdlog::level::info, message);
  flush_log();
}

void log_warning(std::string_view message) {
  logger().log(spdlog::level::warn, message);
  flush_log();
}

void log_request(const RequestRecord& record) {
  static std::string line;  // Its memory is used again.
  line.clear();
  const auto add = [](std::string_view label, std::uint64_t number) {
    const fmt::format_int digits(number);
    line.append(label).append(digits.data(), digits.size());
  };
  const auto add_tokens = [&](std::string_view label, std::optional<Tokens> tokens) {
    if (tokens) add(label, tokens->value);
  };
  const auto add_time = [&](std::string_view label, std::optional<Duration> time) {
    if (!time) return;
    const auto ms = static_cast<std::uint64_t>(*time / std::chrono::milliseconds(1));
    add(label, ms / 1000);
    add("", 1000 + ms % 1000);  // The 1 keeps the zeros, and makes way for the point.
    line[line.size() - 4] = '.';
  };
  line.append("request=").append(record.id).append(" route=").append(record.route);
  add(" status=", static_cast<std::uint64_t>(record.status));
  line.append(" outcome=").append(record.outcome);
  add(" bytes_in=", record.received.value);
  add(" bytes_out=", record.sent.value);
  add_tokens(" prompt_tokens=", record.prompt);
  add_tokens(" output_tokens=", record.output);
  add_tokens(" reserved_tokens=", record.reserved);
  add_time(" queued_s=", record.queued);
  add_time(" first_token_s=", record.first_token);
  add_time(" total_s=", record.total);
  if (record.pauses > 0) add(" pauses=", record.pauses);
  if (record.retries > 0) add(" retries=", record.retries);
  logger().log(spdlog::level::info, std::string_view(line));
}

}  // namespace oomless::gateway
