#include "serve/log.h"

#include <cstdio>

#include <fmt/compile.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

namespace oomless::serve {
namespace {

/// A system call for each line would be a tenth of what a request costs.
class BatchingSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    constexpr std::size_t batch_bytes = 3500;  // What a pipe takes whole.
    formatter_->format(message, lines_);
    if (lines_.size() >= batch_bytes) flush_();
  }
  void flush_() override {
    if (lines_.size() > 0) std::fwrite(lines_.data(), 1, lines_.size(), stderr);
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

void log_request(const Record& record) {
  fmt::memory_buffer line;
  const fmt::appender end(line);
  fmt::format_to(end,
                 FMT_COMPILE("request={} route={} status={} outcome={} bytes_in={} bytes_out={}"),
                 record.id, record.route, record.status, record.outcome, record.received.value,
                 record.sent.value);
  const auto add_tokens = [&](std::string_view name, std::optional<Tokens> tokens) {
    if (tokens) fmt::format_to(end, FMT_COMPILE(" {}_tokens={}"), name, tokens->value);
  };
  const auto add_time = [&](std::string_view name, std::optional<Duration> time) {
    const auto ms = time.value_or(Duration{}) / std::chrono::milliseconds(1);
    if (time)
      fmt::format_to(end, FMT_COMPILE(" {}_s={}.{}{}{}"), name, ms / 1000, ms / 100 % 10,
                     ms / 10 % 10, ms % 10);
  };
  add_tokens("prompt", record.prompt);
  add_tokens("output", record.output);
  add_tokens("reserved", record.reserved);
  add_time("queued", record.queued);
  add_time("first_token", record.first_token);
  add_time("total", record.total);
  if (record.pauses > 0) fmt::format_to(end, " pauses={}", record.pauses);
  if (record.retries > 0) fmt::format_to(end, " retries={}", record.retries);
  logger().log(spdlog::level::info, std::string_view(line.data(), line.size()));
}

}  // namespace oomless::serve
