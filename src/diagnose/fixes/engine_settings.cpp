// The engine's own settings, scaled by the figures in its log.

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/quantity.h"
#include "base/text.h"
#include "diagnose/fixes/find_command.h"
#include "diagnose/fixes/fixes.h"
#include "diagnose/rules/error_context.h"
#include "diagnose/signatures/programs.h"
#include "engine/remedy.h"

namespace oomless::diagnose {
namespace {

/// What a fix leaves free, beyond what was missing: the failed allocation was not the last.
constexpr Bytes headroom = gibibytes(1);

/// Without the space or the equals sign that its value follows.
std::string_view flag_name(std::string_view flag) { return flag.substr(0, flag.size() - 1); }

class EngineAdvisor {
 public:
  EngineAdvisor(const Incident& incident, const Verdict& verdict,
                const engine::Diagnostics& program, Advice& advice)
      : error_(incident, *verdict.fact),
        verdict_(verdict),
        program_(program),
        flags_(program_.flags),
        advice_(advice) {}

  void advise() {
    if (verdict_.resource == Resource::kv_pool) return relieve_pool();
    switch (verdict_.cause) {
      case Cause::weights_too_large:
        return shrink_weights();
      case Cause::context_too_large:
        return shrink_context();
      case Cause::fragmentation:
        // Only an allocator's own report shows fragmentation, whichever engine runs on it.
        for (const engine::Diagnostics* program : all_programs()) {
          if (program->fragmentation_fix) advice_.fixes.push_back(*program->fragmentation_fix);
        }
        [[fallthrough]];
      case Cause::concurrency:
      case Cause::no_runtime_headroom:
        return make_headroom();
      case Cause::other_process:
        return share_gpu();
      default:
        return;
    }
  }

 private:
  void add(std::string action, std::string_view setting, std::string costs) {
    advice_.fixes.push_back({std::move(action), std::string(setting), std::move(costs)});
  }

  /// Adds a fix that sets `flag`. Without a `value`, the fix only names the flag.
  void suggest_flag(std::string_view action, std::string_view flag,
                    const std::optional<std::string>& value, std::string costs) {
    if (flag.empty()) return;
    if (!value)
      return add(fmt::format("{}, with {}.", action, flag_name(flag)), "", std::move(costs));
    advice_.fixes.push_back({fmt::format("{}.", action), std::string(flag) + *value,
                             std::move(costs), Fix::Basis::log});
  }

  [[nodiscard]] std::optional<std::uint64_t> count_of(FactKind kind) const {
    const Fact* const fact = error_.latest(kind);
    return fact == nullptr ? std::nullopt : fact->count;
  }

  static std::optional<std::string> spelled(std::optional<std::uint64_t> count) {
    return count > 0U ? std::optional(std::to_string(*count)) : std::nullopt;
  }

  static std::optional<std::string> hundredths(double share) {
    return share >= 0.05 && share < 1
               ? std::optional(fmt::format("{:.2f}", std::floor(share * 100 + 1e-6) / 100))
               : std::nullopt;
  }

  [[nodiscard]] double share_of_gpu(Bytes size) const {
    return static_cast<double>(size.value) /
           static_cast<double>(std::max(*verdict_.total, Bytes{1}).value);
  }

  /// What the engine had left on its only GPU, by what it found free and what it has placed since.
  [[nodiscard]] std::optional<Bytes> room_left(bool counts_cache) const {
    std::vector<const Fact*> gpus = error_.latest_group(FactKind::gpu_free);
    std::erase_if(gpus, [](const Fact* one) { return one->names_host_buffer() || !one->free; });
    const std::optional<Bytes> weights = error_.buffers(FactKind::weights, true);
    const auto is_another = [&](const Fact* one) { return one->name != gpus.back()->name; };
    if (verdict_.resource != Resource::gpu_memory || gpus.empty() || !weights ||
        std::ranges::any_of(gpus, is_another))
      return std::nullopt;
    const std::optional<Bytes> cache =
        counts_cache ? error_.buffers(FactKind::kv_cache, true) : Bytes{};
    return cache ? std::optional(*gpus.back()->free - *weights - *cache) : std::nullopt;
  }

  void shrink_weights() {
    const Fact* const weights = error_.latest(FactKind::weights);
    if (verdict_.fact->kind == FactKind::no_room_for_pool &&
        gpu_fraction_of(error_.incident(), verdict_) < 0.95)
      raise_fraction();
    const std::optional<Bytes> room =
        verdict_.resource == Resource::host_ram ? verdict_.free : verdict_.total;
    add(fmt::format(
            "Use a quantized or a smaller model{}{}.",
            room ? fmt::format(", of at most about {}", format_size(scaled(*room, 0.8))) : "",
            weights != nullptr && weights->size && weights->name.empty()
                ? fmt::format(" (this one takes {})", format_size(*weights->size))
                : ""),
        "",
        "Eight bits halve 16-bit weights and change answers slightly; four bits quarter them, and "
        "change more.");
    if (verdict_.resource != Resource::gpu_memory) return;
    suggest_flag("Spread the model over more GPUs", flags_.tensor_parallel, std::nullopt,
                 "The GPUs, and traffic between them for each token.");
    suggest_flag("Leave some of the weights in host RAM", flags_.offload, std::nullopt,
                 "Answers come several times more slowly.");
    if (verdict_.stage == RunStage::weights)
      advice_.will_not_help.emplace_back(
          "A shorter context, fewer requests or a smaller cache type: the weights come before all "
          "of those.");
  }

  void shrink_context() {
    const Fact& fact = *verdict_.fact;
    const bool is_refusal = fact.kind == FactKind::pool_below_context;
    const std::optional<std::uint64_t> before =
        is_refusal && fact.count ? fact.count : count_of(FactKind::context);
    std::optional<std::uint64_t> fitting = fact.bound;
    std::optional<Bytes> room = is_refusal ? verdict_.free : room_left(/*counts_cache=*/false);
    if (room && !is_refusal) *room -= headroom;  // The compute buffer comes next.
    if (const Fact* estimate = error_.in_message(FactKind::longest_context)) {
      fitting = estimate->count;
    } else if (before && room && verdict_.asked > room) {
      // Less a hundredth, since the log's figures are rounded.
      fitting = scaled(Tokens{*before}, 0.99 * static_cast<double>(room->value) /
                                            static_cast<double>(verdict_.asked->value))
                    .value;
    }
    // The log's figure is for all slots together, and the flag may be for each.
    const std::optional<std::uint64_t> each =
        is_refusal ? before : count_of(FactKind::request_context);
    std::uint64_t slots = each > 0U && before > each ? *before / *each : 1;
    if (program_.context_is_per_slot)
      slots = std::max<std::uint64_t>(count_of(FactKind::slots).value_or(slots), 1);
    if (fitting) *fitting = *fitting / slots / 256 * 256;
    std::string costs = "Longer requests are refused.";
    if (fitting > 0U && before) {
      costs = engine::cost_of_context(*fitting, Tokens{*before / slots});
      if (!program_.context_is_per_slot) *fitting *= slots;
    } else if (before > 0U && verdict_.asked && verdict_.stage == RunStage::kv_reservation) {
      costs +=
          fmt::format(" Each 1,024 tokens take {}.", format_size(*verdict_.asked / *before * 1024));
    }
    suggest_flag("Shorten the context", flags_.context, spelled(fitting), costs);
    if (flags_.context.empty())
      add("Limit the length of each input, or split it into pieces.", "",
          "Each piece is seen without the others.");
    if (flags_.quantized_cache.empty() || is_serving(verdict_.stage)) return;
    if (!room || !verdict_.asked || *verdict_.asked / 2 <= room)
      add("Halve the KV cache with 8-bit values.", flags_.quantized_cache,
          engine::cost_of_cache_type("fp8"));
    if (program_.context_is_per_slot)
      suggest_flag("Run one request at a time, since each has a cache of its own", flags_.sequences,
                   "1", "The others wait.");
    if (is_refusal && program_.larger_fraction_fits_context) {
      raise_fraction();
      advice_.will_not_help.emplace_back(fmt::format(
          "Lowering {}: it makes the cache smaller still.", flag_name(flags_.gpu_fraction)));
    }
  }

  void make_headroom() {
    const Fact& fact = *verdict_.fact;
    if (fact.kind == FactKind::pool_below_sequences) {
      return suggest_flag("Run fewer sequences at once", flags_.sequences, spelled(fact.bound),
                          engine::cost_of_slots(fact.bound.value_or(1), fact.count.value_or(0)));
    }
    if (fact.kind == FactKind::gpu_taken) {
      share_gpu();
      if (advice_.fixes.empty())
        add("Have the engine ask for a smaller share of the GPU.", "",
            "The KV cache holds fewer tokens.");
      return;
    }
    const bool fills_gpu =
        !flags_.gpu_fraction.empty() && verdict_.resource == Resource::gpu_memory &&
        fact.kind != FactKind::prefill_too_large && fact.kind != FactKind::no_room_for_pool;
    if (fills_gpu) lower_fraction();

    std::optional<std::uint64_t> batch;
    if (fact.kind == FactKind::prefill_too_large && fact.count)
      batch = std::bit_floor(*fact.count / 2);
    const std::optional<Bytes> room = room_left(/*counts_cache=*/true);
    if (const auto before = count_of(FactKind::micro_batch);
        before && room && verdict_.asked > room) {
      const double share =
          0.9 * static_cast<double>(room->value) / static_cast<double>(verdict_.asked->value);
      batch = std::bit_floor(scaled(Tokens{*before}, share).value);
      if (batch < 32U) batch.reset();
    }
    suggest_flag("Read prompts in smaller pieces", flags_.batch, spelled(batch),
                 batch && !program_.smaller_batch_costs.empty()
                     ? std::string(program_.smaller_batch_costs)
                     : "Long prompts take longer.");
    if (program_.kv_sizing == engine::KvSizing::by_context) {
      suggest_flag("Shorten the context", flags_.context, std::nullopt,
                   "Longer requests are refused.");
      if (verdict_.resource == Resource::gpu_memory)
        suggest_flag("Put a layer or two less on the GPU", flags_.offload, std::nullopt,
                     "Answers come more slowly.");
      return;
    }
    const std::optional<std::uint64_t> running =
        verdict_.cause == Cause::concurrency ? count_of(FactKind::running) : std::nullopt;
    suggest_flag("Run fewer sequences at once", flags_.sequences,
                 spelled(running ? std::optional(*running / 2) : running),
                 running ? "Half is a first step. " + engine::cost_of_slots(*running / 2, *running)
                         : "The others wait.");
    if (program_.smaller_batch_fix) advice_.fixes.push_back(*program_.smaller_batch_fix);
  }

  void raise_fraction() {
    if (gpu_fraction_of(error_.incident(), verdict_) >= 1) return;
    suggest_flag("Give the engine a larger share of the GPU", flags_.gpu_fraction, std::nullopt,
                 "Less is left for spikes, and for other processes.");
  }

  void lower_fraction() {
    const std::optional<double> given = gpu_fraction_of(error_.incident(), verdict_);
    const std::optional<double> before = given ? given : program_.default_gpu_fraction;
    std::optional<std::string> after;
    std::string costs = "The KV cache shrinks, so fewer requests run at once.";
    if (before && verdict_.total && verdict_.asked && verdict_.free) {
      const Bytes missing = *verdict_.asked - *verdict_.free + headroom;
      // A fraction just below 1 frees nothing if the engine already leaves that much free.
      const Bytes kept = *before >= 1 ? program_.free_at_full_fraction : Bytes{};
      after = hundredths(*before - share_of_gpu(missing + kept));
      if (after) {
        costs = fmt::format("The KV cache gives up {}, as the share goes down from {}{:.2f}.",
                            format_size(missing), given ? "" : "an assumed ", *before);
      }
    }
    suggest_flag("Leave more of the GPU outside the KV cache", flags_.gpu_fraction, after, costs);
    advice_.will_not_help.push_back(
        fmt::format("Raising {}: what ran out is the memory that it leaves over.",
                    flag_name(flags_.gpu_fraction)));
  }

  void share_gpu() {
    if (verdict_.others || verdict_.cause == Cause::other_process) {
      const std::string held =
          verdict_.others ? "the other " + format_size(*verdict_.others) : "the rest of the GPU";
      add(fmt::format("Stop what holds {}, or move one of the two to another GPU.", held), "",
          "Nothing, if it is a worker that an earlier run left behind.");
    }
    if (!verdict_.total || !program_.fraction_is_of_whole_gpu) return;
    const Bytes room =
        verdict_.fact->free.value_or(*verdict_.total - verdict_.others.value_or(Bytes{}));
    const auto share = hundredths(share_of_gpu(room - headroom));
    if (share) {
      suggest_flag("Ask only for what is free", flags_.gpu_fraction, share,
                   fmt::format("The weights and the cache then have to fit in {}.",
                               format_size(room - headroom)));
    }
  }

  void relieve_pool() {
    add("Put a queue in front that admits only what fits.", "oomless serve -- ENGINE COMMAND",
        "In a burst, some requests wait for their turn.");
    if (program_.with_pool_size != nullptr) {
      const std::optional<Tokens> needed = pool_needed(error_.incident(), verdict_);
      suggest_flag(enlarge_the_pool, flags_.context, needed ? spelled(needed->value) : std::nullopt,
                   "Memory in proportion; a larger burst fills it again.");
    } else {
      suggest_flag("Run fewer sequences at once", flags_.sequences, std::nullopt,
                   "The others wait, and are not begun twice.");
      suggest_flag("Give the pool a larger share of the GPU", flags_.gpu_fraction, std::nullopt,
                   "Less is left for spikes.");
    }
    if (!flags_.quantized_cache.empty())
      add("Hold twice the tokens in the same memory, with 8-bit values.", flags_.quantized_cache,
          engine::cost_of_cache_type("fp8"));
    advice_.will_not_help.emplace_back(
        "A higher container limit or more host RAM by itself: the pool has a fixed size, which is "
        "set at start-up.");
  }

  ErrorContext error_;
  const Verdict& verdict_;
  const engine::Diagnostics& program_;
  const engine::FixFlags& flags_;
  Advice& advice_;
};

}  // namespace

std::optional<double> gpu_fraction_in(const engine::Command& command) {
  // A command that is not recognised may be a wrapper around any engine.
  const engine::Diagnostics* const own = &command.engine->diagnostics();
  for (const engine::Diagnostics* program : all_programs()) {
    if (program != own && own != &unidentified_program()) continue;
    for (const std::string_view flag : program->gpu_fraction_flags) {
      if (const auto value = engine::flag_value(command.arguments, flag))
        return parse_number<double>(*value);
    }
  }
  return std::nullopt;
}

std::optional<double> gpu_fraction_of(const Incident& incident, const Verdict& verdict) {
  const std::optional<engine::Command> command = find_command(incident, "");
  if (command && gpu_fraction_in(*command)) return gpu_fraction_in(*command);
  const ErrorContext error(incident, *verdict.fact);
  if (error.in_message(FactKind::takes_all) != nullptr) return 1;
  const Fact* const fraction = error.latest(FactKind::fraction);
  return fraction == nullptr ? std::nullopt : fraction->share;
}

std::optional<Tokens> pool_needed(const Incident& incident, const Verdict& verdict) {
  const ErrorContext error(incident, *verdict.fact);
  Tokens held;
  for (const Fact* request : error.latest_group(FactKind::failed_request))
    held += Tokens{request->count.value_or(0)};
  const Fact* const context = error.latest(FactKind::request_context);
  if (held == Tokens{}) return std::nullopt;
  // The requests had not finished, so a quarter is added.
  return round_up(
      scaled(std::max(held, Tokens{context == nullptr ? 0 : context->count.value_or(0)}), 1.25),
      1024);
}

void advise_on_engine(const Incident& incident, const Verdict& verdict,
                      const engine::Diagnostics& program, Advice& advice) {
  EngineAdvisor(incident, verdict, program, advice).advise();
}

}  // namespace oomless::diagnose
