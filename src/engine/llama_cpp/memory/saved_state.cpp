#include "engine/llama_cpp/memory/saved_state.h"

#include "base/bisect.h"
#include "base/quantity.h"
#include "base/text.h"
#include "engine/footprint.h"
#include "engine/llama_cpp/settings.h"

namespace oomless::engine::llama_cpp {
namespace {

using Flags = std::vector<Words>;

Flags bounding_flags(const Command& command, const Arguments& arguments, const FitCheck& check) {
  const auto fits = [&](const Flags& flags) {
    Command changed = command;
    for (const Words& words : flags) changed = with(std::move(changed), words);
    return check.fits_host(changed);
  };
  if (fits({})) return {};

  const Settings defaults;
  const bool may_set_cache = arguments.last("--cache-ram") == nullptr;
  const bool may_set_checkpoints = arguments.last("--ctx-checkpoints") == nullptr;
  const auto flags_for = [&](std::optional<std::uint64_t> cache, std::uint64_t checkpoints) {
    Flags flags;
    if (may_set_cache && cache) flags.push_back({"--cache-ram", std::to_string(*cache)});
    if (may_set_checkpoints && checkpoints < defaults.checkpoints) {
      flags.push_back({"--ctx-checkpoints", std::to_string(checkpoints)});
    }
    return flags;
  };

  for (std::uint64_t checkpoints = defaults.checkpoints;; checkpoints /= 2) {
    if (fits(flags_for(std::nullopt, checkpoints))) return flags_for(std::nullopt, checkpoints);
    if (fits(flags_for(1, checkpoints))) {
      const std::uint64_t usual =
          defaults.prompt_cache.value_or(Bytes{}).value / mebibytes(1).value;
      const auto cache_fits = [&](std::uint64_t size) {
        return fits(flags_for(size, checkpoints));
      };
      return flags_for(last_that_holds(1, usual, cache_fits), checkpoints);
    }
    if (checkpoints == 0) break;
  }
  // With no prompt cache the engine can abort on a checkpoint, so a model that has any loses both.
  const Result<Footprint> before = check.estimate(command);
  const bool has_checkpoints =
      before && before->size_of(before->host(), "checkpoints").high > Bytes{};
  const bool is_known = before && before->unmodelled.empty();
  return is_known ? flags_for(0, has_checkpoints ? 0 : defaults.checkpoints) : Flags{};
}

}  // namespace

Result<BoundedCommand> bound_saved_state(Command command, const FitCheck& check) {
  const Arguments arguments = TRY(Arguments::read(command));
  const std::optional<Location> location = TRY(read_settings(arguments)).main.location;
  if (!location && !arguments.text("--docker-repo")) {
    return fail("the command names no model, and llama-server's router mode cannot be wrapped");
  }
  const Flags flags = bounding_flags(command, arguments, check);
  BoundedCommand bounded{.command = std::move(command),
                         .has_local_model = location && location->kind == Location::Kind::path};
  for (const Words& words : flags) {
    bounded.command = with(std::move(bounded.command), words);
    bounded.changes.push_back(fmt::format("adding {}: the default would outgrow the {} of host RAM",
                                          join(words, " "), format_size(check.host_memory)));
  }
  return bounded;
}

}  // namespace oomless::engine::llama_cpp
