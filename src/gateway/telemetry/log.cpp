#include "gateway/telemetry/log.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <utility>

#include <sys/stat.h>
#include <unistd.h>

#include "gateway/telemetry/shared_output.h"

namespace oomless::gateway {
namespace {

/// The lines that have not been written yet. A system call for each would be a tenth of what a
/// request costs.
class LogBuffer {
 public:
  /// Starts a line with the time, as in `2026-12-25T12:06:59.795Z`.
  void begin_line(std::string_view level) {
    const auto now = static_cast<std::uint64_t>(
        std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1));
    if (const auto second = static_cast<std::time_t>(now / 1000); second != second_) {
      second_ = second;
      std::tm parts{};
      date_size_ = std::strftime(date_.data(), date_.size(), "%FT%T", gmtime_r(&second, &parts));
    }
    add({date_.data(), date_size_});
    add_thousandths(now);
    add("Z oomless ");
    add(level);
    add(" ");
  }

  void end_line() {
    add("\n");
    if (size_ >= batch_bytes_) flush();
  }

  [[gnu::always_inline]] void add(std::string_view text) {
    std::copy_n(text.data(), text.size(), room_for(text.size()));
    size_ += text.size();
  }

  [[gnu::always_inline]] void add(std::string_view label, std::uint64_t number) {
    constexpr std::size_t most_digits = 20;
    add(label);
    char* const digits = room_for(most_digits);
    size_ +=
        static_cast<std::size_t>(std::to_chars(digits, digits + most_digits, number).ptr - digits);
  }

  /// In seconds.
  [[gnu::always_inline]] void add(std::string_view label, Duration time) {
    const auto milliseconds = static_cast<std::uint64_t>(time / std::chrono::milliseconds(1));
    add(label, milliseconds / 1000);
    add_thousandths(milliseconds);
  }

  void flush() {
    if (size_ > 0) write_own_lines({text_.data(), std::exchange(size_, 0)});
  }

 private:
  static std::size_t batch_size() {
    constexpr std::size_t for_pipe = 3500;  // With one more line, a pipe still takes it whole.
    constexpr std::size_t for_file = std::size_t{64} * 1024;
    struct stat status {};
    return fstat(STDERR_FILENO, &status) == 0 && S_ISREG(status.st_mode) ? for_file : for_pipe;
  }

  [[gnu::always_inline]] char* room_for(std::size_t size) {
    if (text_.size() - size_ < size) text_.resize(2 * (size_ + size));
    return text_.data() + size_;
  }

  void add_thousandths(std::uint64_t number) {
    const auto digit = [&](std::uint64_t place) {
      return static_cast<char>('0' + number / place % 10);
    };
    const std::array text{'.', digit(100), digit(10), digit(1)};
    add({text.data(), text.size()});
  }

  std::string text_;
  std::size_t size_ = 0;  ///< The part of `text_` that is in use.
  std::size_t batch_bytes_ = batch_size();
  std::time_t second_ = -1;
  std::array<char, 32> date_{};  ///< Of `second_`.
  std::size_t date_size_ = 0;
};

LogBuffer& log_buffer() {
  static LogBuffer one;
  return one;
}

void log_at_once(std::string_view level, std::string_view message) {
  LogBuffer& log = log_buffer();
  log.begin_line(level);
  log.add(message);
  log.end_line();
  log.flush();
}

}  // namespace

void flush_log() { log_buffer().flush(); }
void log_info(std::string_view message) { log_at_once("info", message); }
void log_warning(std::string_view message) { log_at_once("warning", message); }

void log_request(const RequestRecord& record) {
  LogBuffer& log = log_buffer();
  log.begin_line("info");
  log.add("request=");
  log.add(record.id);
  log.add(" route=");
  log.add(record.route);
  log.add(" status=", static_cast<std::uint64_t>(record.status));
  log.add(" outcome=");
  log.add(record.outcome);
  log.add(" bytes_in=", record.received.value);
  log.add(" bytes_out=", record.sent.value);
  if (record.prompt) log.add(" prompt_tokens=", record.prompt->value);
  if (record.output) log.add(" output_tokens=", record.output->value);
  if (record.reserved) log.add(" reserved_tokens=", record.reserved->value);
  if (record.queued) log.add(" queued_s=", *record.queued);
  if (record.first_token) log.add(" first_token_s=", *record.first_token);
  log.add(" total_s=", record.total);
  if (record.pauses > 0) log.add(" pauses=", record.pauses);
  if (record.retries > 0) log.add(" retries=", record.retries);
  log.end_line();
}

}  // namespace oomless::gateway
