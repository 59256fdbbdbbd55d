#pragma once

// An envelope beside a command: what it was measured on, and whether that still holds.

#include <optional>
#include <string>

#include "engine/estimate.h"
#include "measure/envelope/envelope.h"

namespace oomless::envelope {

/// A file, or the folder that has it.
[[nodiscard]] Result<Envelope> read_envelope(const std::string& path);

/// `footprint` is absent for a command that cannot be planned.
[[nodiscard]] Setup describe_setup(const engine::Command& command, const engine::Machine& machine,
                                   const std::optional<engine::Footprint>& footprint,
                                   model::Library& library);

/// Why an envelope that was measured on `measured` does not hold for `command`, or empty.
[[nodiscard]] std::string staleness(const Setup& measured, const engine::Command& command,
                                    const engine::Machine& machine, model::Library& library);

/// Puts what was measured in place of what is estimated, or adds a finding that says why not.
void apply_envelope(const Envelope& envelope, const Setup& setup, engine::Footprint& footprint);

/// Whether a run came near enough to the engine's capacity for its peak to be the worst.
[[nodiscard]] bool reaches(const Limits& limits, const Limits& capacity);

/// The plan's items that grow with traffic, up to a bound of their own.
[[nodiscard]] Bytes saved_state(const engine::Footprint& footprint);

}  // namespace oomless::envelope
