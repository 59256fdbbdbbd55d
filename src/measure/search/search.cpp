#include "measure/search/search.h"

#include <algorithm>

#include "measure/load/request.h"

namespace oomless::measure {
namespace {

using envelope::Cell;
using envelope::Status;

constexpr Tokens shortest_prompt{64};
constexpr Tokens longest_unreported{1U << 17U};
constexpr std::uint64_t most_unreported = 64;
constexpr double precision = 1.05;

/// A window is reached a few tokens early, by an end marker or a template's date.
constexpr Tokens slack{4};

struct Level {
  Tokens passed;
  std::optional<Tokens> failed;
  bool is_queued = false;  ///< The engine ran few of them at once, so more would tell nothing.
  bool is_out_of_time = false;
};

class ContextSearch {
 public:
  ContextSearch(const Trial& trial, Tokens output, std::uint64_t concurrency)
      : trial_(trial), output_(output), concurrency_(concurrency) {}

  /// Doubles up to just under `guess`, tries just over it, goes on doubling as far as `most`, and
  /// then closes in from both sides. It never goes above a context that has failed.
  Level run(Tokens guess, Tokens most) && {
    const Tokens least = shortest_prompt + output_;
    guess = std::clamp(guess, least, std::max(most, least));
    std::vector<Tokens> contexts{std::max(guess - slack, least)};
    while (contexts.back() / 2 >= least * 2 && (concurrency_ == 1 || contexts.size() < 3))
      contexts.push_back(contexts.back() / 2);
    if (contexts.back() > least * 2) contexts.push_back(least);
    std::ranges::reverse(contexts);
    for (Tokens next = scaled(guess, 1.04); contexts.back() + slack < most; next = next * 2)
      contexts.push_back(std::min(next, most - slack));
    for (const Tokens context : contexts) {
      if (!attempt(context)) break;
    }
    while (level_.failed && level_.passed > Tokens{} && !level_.is_out_of_time &&
           *level_.failed > scaled(level_.passed, precision) + slack)
      attempt((level_.passed + *level_.failed) / 2);
    return level_;
  }

 private:
  bool attempt(Tokens context) {
    const Cell cell = trial_(context - output_, output_, concurrency_);
    level_.is_out_of_time = cell.status == Status::skipped;
    if (cell.went_wrong()) level_.failed = context;
    if (cell.status != Status::approved) return false;
    level_.passed = context;
    level_.is_queued =
        cell.overlap * 2 <= concurrency_ && context > (shortest_prompt + output_) * 4;
    return !level_.is_queued;
  }

  const Trial& trial_;
  Tokens output_;
  std::uint64_t concurrency_;
  Level level_;
};

std::vector<std::uint64_t> levels_of(const Grid& grid, const envelope::Setup& setup) {
  std::vector<std::uint64_t> levels = grid.concurrencies;
  const std::uint64_t most =
      std::min(setup.max_sequences.value_or(most_unreported), max_concurrency);
  for (std::uint64_t level = 1; grid.concurrencies.empty() && level < 2 * most; level *= 2)
    levels.push_back(std::min(level, most));
  std::ranges::sort(levels);
  return levels;
}

}  // namespace

void walk(const Grid& grid, const Trial& trial, const std::function<void(Cell)>& skip) {
  std::vector<Cell> cells;
  for (const Tokens prompt : grid.prompts) {
    for (const Tokens output : grid.outputs.empty() ? std::vector{usual_output} : grid.outputs) {
      for (const std::uint64_t concurrency :
           grid.concurrencies.empty() ? std::vector<std::uint64_t>{1} : grid.concurrencies)
        cells.push_back(
            {.prompt_tokens = prompt, .output_tokens = output, .concurrency = concurrency});
    }
  }
  std::ranges::stable_sort(cells, {},
                           [](const Cell& cell) { return cell.context() * cell.concurrency; });
  std::vector<Cell> failures;
  for (Cell& cell : cells) {
    const auto failure = std::ranges::find_if(failures, [&](const Cell& other) {
      return other.prompt_tokens <= cell.prompt_tokens &&
             other.output_tokens <= cell.output_tokens && other.concurrency <= cell.concurrency;
    });
    if (failure != failures.end()) {
      cell.reason = label_of(*failure) + " has failed";
      skip(cell);
    } else if (Cell tried = trial(cell.prompt_tokens, cell.output_tokens, cell.concurrency);
               tried.status == Status::failed) {
      failures.push_back(std::move(tried));
    }
  }
}

void search(const Grid& grid, const envelope::Setup& setup, const Trial& trial,
            const std::function<void(double)>& report) {
  const Tokens window = std::min(setup.max_context.value_or(longest_unreported), max_tokens);
  const Tokens output = grid.outputs.empty() ? usual_output : std::ranges::max(grid.outputs);
  const std::vector<std::uint64_t> levels = levels_of(grid, setup);
  Tokens longest = window;
  std::optional<Tokens> pool = setup.kv_tokens;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const std::uint64_t concurrency = levels[i];
    const Tokens guess =
        std::min(pool.value_or(setup.max_context.value_or(Tokens{4096})) / concurrency, longest);
    const Level level = ContextSearch(trial, output, concurrency).run(guess, longest);
    report(static_cast<double>(i + 1) / static_cast<double>(levels.size()));
    if (level.passed == Tokens{}) break;
    if (concurrency == 1) {
      // What happens to a prompt that is too long; and long answers by themselves.
      if (!level.failed && !level.is_out_of_time && setup.max_context)
        trial(scaled(window, 1.04), output, 1);
      for (Tokens longer = output * 4; grid.outputs.empty() && longer <= output * 16 &&
                                       shortest_prompt + longer <= level.passed;
           longer = longer * 4) {
        if (trial(shortest_prompt, longer, 1).status != Status::approved) break;
      }
    }
    longest = std::min(longest, level.passed + slack);
    if (level.failed && (concurrency > 1 || !pool)) pool = (level.passed + slack) * concurrency;
    if (level.is_queued && level.passed < (shortest_prompt + output) * 16) break;
  }
}

}  // namespace oomless::measure
