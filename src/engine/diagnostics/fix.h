#pragma once

#include <string>
#include <vector>

namespace oomless::engine {

/// One change that a diagnosis proposes.
struct Fix {
  /// Where the figure in `setting` comes from: the memory model, the log's own figures, or neither.
  enum class Basis { model, log, general };

  std::string action;
  std::string setting;  ///< As it is typed. Empty for a change of design.
  std::string costs;
  Basis basis = Basis::general;
  std::vector<std::string> command;  ///< The whole changed command, where it is known.
};

}  // namespace oomless::engine
