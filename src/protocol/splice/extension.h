#pragma once

#include <string_view>
#include <vector>

#include "base/json_text.h"
#include "protocol/events.h"

namespace oomless::protocol {

/// Merges, over the streams of one answer, the members that an engine adds to its last events.
class SpliceExtension {
 public:
  SpliceExtension() = default;
  SpliceExtension(const SpliceExtension&) = delete;
  SpliceExtension& operator=(const SpliceExtension&) = delete;
  virtual ~SpliceExtension() = default;

  /// `data` is one of the events that end a stream.
  virtual void note_ending(std::string_view data, bool is_first_stream) = 0;

  /// Adds the edits that make such an event speak for the whole answer, whose usage is `total`.
  virtual void amend(std::string_view data, const Usage& total,
                     std::vector<json::Edit>& edits) const = 0;
};

}  // namespace oomless::protocol
