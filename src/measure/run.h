#pragma once

// One measurement, from starting the engine to the three files of its envelope.

#include <functional>
#include <string>
#include <vector>

#include "measure/options.h"
#include "measure/search/session.h"
#include "plan/checks/resources.h"
#include "report/document.h"

namespace oomless::measure {

struct Output {
  enum class Resume { no, required, if_present };

  std::string folder;
  Resume resume = Resume::no;  ///< Whether to go on with the envelope in `folder`.
  plan::Margin margin;         ///< What the recommended memory request adds to the peak.
};

/// What a run needs from its caller.
struct RunCallbacks {
  Observer observer;
  std::function<void()> end_progress;  ///< No progress is reported until the next step.
  std::function<report::Document(const envelope::Envelope&)>
      render;  ///< For the .md and the .html.
};

/// The files are written again after each load, so an interrupted run can be resumed.
[[nodiscard]] Result<envelope::Envelope> run_measurement(Options options, const Output& output,
                                                         const RunCallbacks& callbacks);

}  // namespace oomless::measure
