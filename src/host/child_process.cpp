#include "host/child_process.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

namespace oomless::host {
namespace {

// Everything between fork and exec makes system calls only: another thread may hold a lock.

void close_from(int first) {
  if (close_range(static_cast<unsigned>(first), ~0U, 0) == 0) return;
  for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; ++fd) close(static_cast<int>(fd));
}

/// Kills its own group once every writer of `lifeline` has gone. The kernel's parent-death signal
/// reaches only the child itself, and not what a wrapper script has started.
[[noreturn]] void keep_group(int lifeline) {
  prctl(PR_SET_NAME, "engine-keeper");
  dup2(lifeline, STDIN_FILENO);
  close_from(STDOUT_FILENO);
  char byte = 0;
  while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR) {
  }
  kill(0, SIGKILL);
  _exit(0);
}

[[noreturn]] void become(char* const* argv, int lifeline, int report) {
  if (setpgid(0, 0) == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Forked twice, so that the program is not given a child that it did not start.
    const pid_t between = fork();
    if (between == 0 && fork() == 0) keep_group(lifeline);
    if (between == 0) _exit(0);
    waitpid(between, nullptr, 0);

    for (int number = 1; number < SIGRTMIN; ++number) signal(number, SIG_DFL);
    signal(SIGTTOU, SIG_IGN);  // It writes to the terminal from a background group.
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    execvp(argv[0], argv);
  }
  const int error = errno;
  _exit(write(report, &error, sizeof error) < 0 ? 2 : 1);
}

std::string describe(int status) {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const char* const name = sigabbrev_np(WTERMSIG(status));
  if (name == nullptr) return fmt::format("was killed by signal {}", WTERMSIG(status));
  return fmt::format("was killed by SIG{}", name);
}

}  // namespace

Result<std::unique_ptr<ChildProcess>> ChildProcess::start(std::vector<std::string> words) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const auto cannot_start = [&](int error) {
    return fail("cannot start {}: {}", in_quotes(words.front()), system_message(error));
  };

  std::array<int, 2> lifeline{-1, -1};
  std::array<int, 2> report{-1, -1};
  pid_t pid = -1;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // The keeper never unblocks them.
  if (pipe2(lifeline.data(), O_CLOEXEC) == 0 && pipe2(report.data(), O_CLOEXEC) == 0) pid = fork();
  if (pid == 0) become(argv.data(), lifeline[0], report[1]);
  int error = pid < 0 ? errno : 0;
  close(lifeline[0]);
  close(report[1]);
  if (pid > 0 && read(report[0], &error, sizeof error) <= 0) error = 0;
  close(report[0]);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);

  if (pid < 0) {
    close(lifeline[1]);
    return cannot_start(error);
  }
  auto child = std::make_unique<ChildProcess>(pid, lifeline[1]);
  if (error != 0) return cannot_start(error);
  return child;
}

ChildProcess::~ChildProcess() {
  kill(-pid_, SIGKILL);  // The keeper holds the group's id until now, so it has not been reused.
  close(lifeline_);
  while (waitpid(-pid_, nullptr, 0) > 0 || errno == EINTR) {
  }
}

std::optional<std::string> ChildProcess::ending() {
  int status = 0;
  if (!ending_ && waitpid(pid_, &status, WNOHANG) == pid_) ending_ = describe(status);
  return ending_;
}

void ChildProcess::ask_to_stop() const { kill(-pid_, SIGTERM); }

}  // namespace oomless::host
