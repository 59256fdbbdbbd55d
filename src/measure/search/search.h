#pragma once

// Which cells to try. A trial is passed in, so a test searches a formula.

#include <functional>
#include <optional>
#include <vector>

#include "measure/envelope/envelope.h"

namespace oomless::measure {

/// Long enough for the first request to be running still when the last has been read.
inline constexpr Tokens usual_output{64};

/// Runs a cell of this prompt, output and concurrency.
using Trial =
    std::function<envelope::Cell(Tokens prompt, Tokens output, std::uint64_t concurrency)>;

/// A list that is empty is left to the search.
struct Grid {
  std::vector<Tokens> prompts;
  std::vector<Tokens> outputs;
  std::vector<std::uint64_t> concurrencies;

  [[nodiscard]] bool is_given() const { return !prompts.empty(); }
};

/// Each cell of a given grid, the lightest first. `skip` gets those that are at least as large in
/// every way as one that failed.
void walk(const Grid& grid, const Trial& trial, const std::function<void(envelope::Cell)>& skip);

/// For each concurrency, climbs to the longest context that is approved. It starts from what
/// `setup` expects. `report` is told the share that is done.
void search(const Grid& grid, const envelope::Setup& setup, const Trial& trial,
            const std::function<void(double)>& report);

}  // namespace oomless::measure
