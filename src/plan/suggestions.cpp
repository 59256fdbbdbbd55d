#include "plan/suggestions.h"

#include <algorithm>
#include <map>

#include "base/quantity.h"
#include "plan/verdict.h"

namespace oomless::plan {
namespace {

using engine::Remedy;

/// With this many that need one change, none is looked for that needs several.
constexpr std::size_t enough_suggestions = 3;

/// A pool that shrinks to less than this share is a cost of its own.
constexpr double noticeable_share = 0.98;

/// How far each remedy is turned: 0 for not at all, or a step's number from 1.
using Dials = std::vector<std::size_t>;

class Search {
 public:
  Search(const engine::Command& command, const engine::Footprint& footprint,
         const engine::Machine& machine, model::Library& library)
      : command_(command),
        machine_(machine),
        library_(library),
        avoids_cpu_(judge(footprint, machine) == Verdict::fits),
        pool_(footprint.fills_gpus() ? footprint.capacity.kv_tokens : Tokens{}),
        remedies_(command.engine->remedies(command, footprint, machine, library)) {
    std::erase_if(remedies_, [&](const Remedy& remedy) {
      return remedy.steps == 0 || (avoids_cpu_ && remedy.kind == Remedy::Kind::offload);
    });
  }

  std::vector<Suggestion> run() && {
    const auto try_alone = [&](bool other_model) {
      for (std::size_t i = 0; i < remedies_.size(); ++i) {
        if ((remedies_[i].kind == Remedy::Kind::other_model) != other_model) continue;
        if (const auto dials = mildest(Dials(remedies_.size()), i)) keep(*dials);
      }
    };
    try_alone(/*other_model=*/false);
    if (found_.empty()) spread_first();
    if (found_.size() < enough_suggestions) {
      combine(Remedy::Kind::ordinary);
      combine(Remedy::Kind::balance);
      combine(Remedy::Kind::offload);
    }
    try_alone(/*other_model=*/true);
    if (found_.empty()) combine(Remedy::Kind::other_model);
    return std::move(found_);
  }

 private:
  [[nodiscard]] Suggestion apply(const Dials& dials) const {
    Suggestion suggestion{command_};
    for (std::size_t i = 0; i < dials.size(); ++i) {
      if (dials[i] == 0) continue;
      if (!suggestion.costs.empty()) suggestion.costs += ' ';
      suggestion.costs += remedies_[i].apply(suggestion.command, dials[i] - 1);
    }
    return suggestion;
  }

  struct Outcome {
    bool fits = false;
    bool gpus_fit = false;
    std::ptrdiff_t errors = 0;
    Tokens pool;
  };

  const Outcome& outcome_of(const Dials& dials) {
    const auto [entry, is_new] = outcomes_.try_emplace(dials);
    Outcome& outcome = entry->second;
    if (!is_new) return outcome;
    const auto footprint = engine::estimate(apply(dials).command, machine_, library_);
    if (!footprint) return outcome;
    outcome.errors = std::ranges::count(footprint->findings, Severity::error, &Finding::severity);
    outcome.pool = footprint->capacity.kv_tokens;
    if (avoids_cpu_ && footprint->spills) return outcome;
    outcome.fits = judge(*footprint, machine_) == Verdict::fits;
    outcome.gpus_fit = true;
    for (engine::Device gpu = 0; gpu < footprint->host(); ++gpu) {
      outcome.gpus_fit &= judge(*footprint, machine_, gpu) == Verdict::fits;
    }
    return outcome;
  }

  /// With `gpus_only`, the host may be over: each step of offloading helps a GPU, and burdens it.
  bool fits(const Dials& dials, bool gpus_only = false) {
    return gpus_only ? outcome_of(dials).gpus_fit : outcome_of(dials).fits;
  }

  /// `dials` with one turned as little as is enough, where turning it can be enough.
  [[nodiscard]] std::optional<Dials> mildest(Dials dials, std::size_t which) {
    const Remedy& remedy = remedies_[which];
    std::size_t& dial = dials[which];
    if (remedy.kind == Remedy::Kind::balance || remedy.kind == Remedy::Kind::spread) {
      for (dial = 0; dial <= remedy.steps; ++dial) {
        if (fits(dials)) return dials;
      }
      return std::nullopt;
    }
    const bool gpus_only = remedy.kind == Remedy::Kind::offload;
    std::size_t least = 0;
    std::size_t most = dial = remedy.steps;
    if (!fits(dials, gpus_only)) return std::nullopt;
    while (least < most) {
      dial = least + (most - least) / 2;
      if (fits(dials, gpus_only)) {
        most = dial;
      } else {
        least = dial + 1;
      }
    }
    dial = most;
    return !gpus_only || fits(dials) ? std::optional(dials) : std::nullopt;
  }

  /// Where the model is to be split otherwise, every other setting starts from that split.
  void spread_first() {
    for (std::size_t i = 0; i < remedies_.size(); ++i) {
      if (remedies_[i].kind != Remedy::Kind::spread) continue;
      for (std::size_t step = remedies_[i].steps; step > 0 && found_.empty(); --step) {
        Dials dials(remedies_.size());
        dials[i] = step;
        combine(Remedy::Kind::ordinary, dials);
        combine(Remedy::Kind::balance, dials);
      }
    }
  }

  /// Turns ordinary remedies all the way, from the cheapest, until one more of the `closing` kind
  /// is enough. Then it eases the others again, from the costliest.
  void combine(Remedy::Kind closing, Dials dials = {}) {
    dials.resize(remedies_.size());
    for (std::size_t turned = 0; turned < remedies_.size(); ++turned) {
      if (remedies_[turned].kind != Remedy::Kind::ordinary) continue;
      dials[turned] = strongest(dials, turned);
      const std::size_t end = closing == Remedy::Kind::ordinary ? turned + 2 : remedies_.size();
      for (std::size_t last = 0; last < std::min(end, remedies_.size()); ++last) {
        if (remedies_[last].kind != closing || dials[last] > 0) continue;
        std::optional<Dials> enough = mildest(dials, last);
        if (!enough) continue;
        for (std::size_t i = turned + 1; i-- > 0;) {
          if (dials[i] > 0) enough = mildest(*enough, i).value_or(*enough);
        }
        keep(*enough);
        return;
      }
    }
  }

  /// The last step, unless the engine refuses it: then none.
  [[nodiscard]] std::size_t strongest(Dials dials, std::size_t which) {
    const std::ptrdiff_t before = outcome_of(dials).errors;
    dials[which] = remedies_[which].steps;
    return outcome_of(dials).errors > before ? 0 : dials[which];
  }

  /// Unless it is an earlier suggestion with more changed besides.
  void keep(const Dials& dials) {
    const auto is_part = [&](const Dials& other) {
      return std::ranges::equal(other, dials, std::less_equal<>());
    };
    if (std::ranges::any_of(kept_, is_part)) return;
    kept_.push_back(dials);
    found_.push_back(apply(dials));
    if (const Tokens pool = outcome_of(dials).pool; pool < scaled(pool_, noticeable_share)) {
      found_.back().costs += fmt::format(" The KV cache holds {} tokens, down from {}.",
                                         format_count(pool.value), format_count(pool_.value));
    }
  }

  const engine::Command& command_;
  const engine::Machine& machine_;
  model::Library& library_;
  bool avoids_cpu_;
  Tokens pool_;  ///< Of an engine that sizes its own, where no flag shows it.
  std::vector<Remedy> remedies_;
  std::map<Dials, Outcome> outcomes_;
  std::vector<Dials> kept_;
  std::vector<Suggestion> found_;
};

}  // namespace

std::vector<Suggestion> suggest(const engine::Command& command, const engine::Footprint& footprint,
                                const engine::Machine& machine, model::Library& library) {
  const Verdict verdict = judge(footprint, machine);
  if (verdict == Verdict::unknown || (verdict == Verdict::fits && !footprint.spills)) return {};
  return Search(command, footprint, machine, library).run();
}

}  // namespace oomless::plan
