#include "serve/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace oomless::serve {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("oomless", std::make_shared<spdlog::sinks::stderr_sink_st>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %n %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

}  // namespace

void log_info(std::string_view message) { logger().log(spdlog::level::info, message); }
void log_warning(std::string_view message) { logger().log(spdlog::level::warn, message); }

void log_request(const Record& record) {
  std::string line = fmt::format(
      "request={} route={} status={} outcome={} bytes_in={} bytes_out={}", record.id, record.route,
      record.status, record.outcome, record.received.value, record.sent.value);
  const auto add_tokens = [&](std::string_view name, std::optional<Tokens> tokens) {
    if (tokens) line += fmt::format(" {}_tokens={}", name, tokens->value);
  };
  const auto add_time = [&](std::string_view name, std::optional<Duration> time) {
    if (time) line += fmt::format(" {}_s={:.3f}", name, to_seconds(*time));
  };
  add_tokens("prompt", record.prompt);
  add_tokens("output", record.output);
  add_tokens("reserved", record.reserved);
  add_time("queued", record.queued);
  add_time("first_token", record.first_token);
  add_time("total", record.total);
  log_info(line);
}

}  // namespace oomless::serve
