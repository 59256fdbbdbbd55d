#include <algorithm>
#include <set>

#include "base/quantity.h"
#include "base/text.h"
#include "measure/envelope/envelope.h"

namespace oomless::envelope {
namespace {

/// A machine's RAM varies a little from one boot to the next, and a pool from one start to the
/// next.
template <class Size>
bool are_apart(std::optional<Size> one, std::optional<Size> other) {
  return one && other && std::min(*one, *other) < scaled(std::max(*one, *other), 0.98);
}

}  // namespace

std::string Difference::words() const {
  return fmt::format("{} was {}, and is {}", what, before, after);
}

std::vector<Difference> differences(const Setup& before, const Setup& after) {
  std::vector<Difference> found;
  const auto compare = [&](std::string what, const std::string& one, const std::string& other) {
    const bool differs = !one.empty() && !other.empty() && one != other;
    if (differs) found.push_back({std::move(what), one, other});
    return differs;
  };
  // A file keeps its revision when it is renamed.
  if (before.revision.empty() || before.revision != after.revision) {
    if (!compare("the model", before.model, after.model) &&
        !compare("the quantization", before.quantization, after.quantization))
      compare("the model's revision", before.revision, after.revision);
  }
  if (compare("the engine", before.engine, after.engine)) return found;
  const auto number = [](const std::string& release) {
    return release.substr(release.starts_with('v') || release.starts_with('b') ? 1 : 0);
  };
  // A build that numbers itself by its commits is b1-COMMIT if it was made from a shallow clone.
  const bool lacks_number = before.release.starts_with("b1-") && !contains(after.release, "-");
  if (!lacks_number && split(number(before.release), '-').front() != number(after.release))
    compare("the release", before.release, after.release);

  if (before.flags && after.flags) {
    std::set<std::string> names;
    for (const auto& flags : {*before.flags, *after.flags}) {
      for (const auto& entry : flags) names.insert(entry.first);
    }
    for (const std::string& name : names) {
      const auto value = [&](const Setup& setup) {
        return setup.flags->contains(name) ? setup.flags->at(name) : "not set";
      };
      compare(name, value(before), value(after));
    }
  }
  const auto gpus = [](const Setup& setup) {
    if (!setup.gpus) return std::string();
    return setup.gpus->empty() ? "none" : join(*setup.gpus, ", ");
  };
  compare("the set of GPUs", gpus(before), gpus(after));
  compare("the CPU", before.cpu, after.cpu);
  if (are_apart(before.host_limit_bytes, after.host_limit_bytes))
    compare("the host's memory", format_size(*before.host_limit_bytes),
            format_size(*after.host_limit_bytes));

  if (!found.empty() || (before.flags && after.flags)) return found;
  const auto count = [](std::optional<Tokens> tokens) {
    return tokens ? format_count(tokens->value) : "";
  };
  if (!compare("the context", count(before.max_context), count(after.max_context)) &&
      are_apart(before.kv_tokens, after.kv_tokens))
    compare("the KV pool", count(before.kv_tokens), count(after.kv_tokens));
  if (before.max_sequences && after.max_sequences)
    compare("the number of sequences", format_count(*before.max_sequences),
            format_count(*after.max_sequences));
  return found;
}

std::string staleness(const Setup& measured, const Setup& now) {
  std::vector<std::string> clauses;
  for (const Difference& difference : differences(measured, now))
    clauses.push_back(difference.words());
  return join(clauses, "; ");
}

}  // namespace oomless::envelope
