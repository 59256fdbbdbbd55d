#pragma once

// Standard error has two writers: the gateway, and the thread that relays a wrapped engine.

#include <string>
#include <string_view>

namespace oomless::gateway {

/// Writes whole lines to standard error, from the start of a line.
void write_own_lines(std::string_view lines);

/// Passes one of an engine's streams on in whole lines. A progress bar, and anything bound for a
/// terminal, goes at once; a line of the gateway's then starts below it.
class OutputRelay {
 public:
  explicit OutputRelay(int descriptor);
  OutputRelay(const OutputRelay&) = delete;
  OutputRelay& operator=(const OutputRelay&) = delete;
  ~OutputRelay();

  void feed(std::string_view text);

 private:
  void pass_on(std::size_t size);

  int descriptor_;
  bool is_terminal_;
  bool is_shared_;  ///< It leads to the same file as standard error.
  std::string held_;
};

}  // namespace oomless::gateway
