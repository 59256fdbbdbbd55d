#include "gateway/telemetry/shared_output.h"

#include <mutex>

#include <sys/stat.h>
#include <unistd.h>

#include "platform/host/files.h"

namespace oomless::gateway {
namespace {

constexpr std::size_t longest_held_line = std::size_t{1} << 20U;

/// A pipe splits a long write, so each is made under the lock.
struct StandardError {
  std::mutex lock;
  bool is_mid_line = false;
};

StandardError& standard_error() {
  static StandardError one;
  return one;
}

bool leads_to_standard_error(int descriptor) {
  struct stat own {};
  struct stat other {};
  return fstat(descriptor, &own) == 0 && fstat(STDERR_FILENO, &other) == 0 &&
         own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

}  // namespace

// Errors are ignored throughout: neither program should die of a closed log.

void write_own_lines(std::string_view lines) {
  StandardError& shared = standard_error();
  const std::scoped_lock held(shared.lock);
  if (std::exchange(shared.is_mid_line, false)) (void)host::write_all(STDERR_FILENO, "\n");
  (void)host::write_all(STDERR_FILENO, lines);
}

OutputRelay::OutputRelay(int descriptor)
    : descriptor_(descriptor),
      is_terminal_(isatty(descriptor) != 0),
      is_shared_(leads_to_standard_error(descriptor)) {}

OutputRelay::~OutputRelay() {
  pass_on(held_.size());
  if (is_shared_) write_own_lines("");
}

void OutputRelay::feed(std::string_view text) {
  held_ += text;
  const std::size_t whole = held_.rfind('\n') + 1;  // Zero where there is none.
  const bool goes_now = is_terminal_ || held_.find('\r', whole) != std::string::npos ||
                        held_.size() - whole > longest_held_line;
  pass_on(goes_now ? held_.size() : whole);
}

void OutputRelay::pass_on(std::size_t size) {
  if (size == 0) return;
  StandardError& shared = standard_error();
  std::unique_lock held(shared.lock, std::defer_lock);
  if (is_shared_) {
    held.lock();
    shared.is_mid_line = held_[size - 1] != '\n';
  }
  (void)host::write_all(descriptor_, std::string_view(held_).substr(0, size));
  held_.erase(0, size);
}

}  // namespace oomless::gateway
