#include "engine/protocol.h"

#include <algorithm>

#include "base/text.h"
#include "protocol/openai/api.h"

namespace oomless::engine {
namespace {

constexpr std::uint32_t assumed_slots = 256;

}  // namespace

bool EngineProtocol::recognises(ServerReplies& /*server*/) const { return false; }

std::string EngineProtocol::read_release(std::string_view reply) const {
  return printable(json::to_text(json::member(trim(reply), "version")));
}

std::optional<Reported> EngineProtocol::read_capacity(ServerReplies& /*server*/) const {
  return Reported{};
}

bool EngineProtocol::can_resume(ServerReplies& /*server*/) const { return false; }

bool EngineProtocol::has_changed(std::string_view /*probe_reply*/, Tokens /*window*/) const {
  return false;
}

Result<ServingConfig> EngineProtocol::read_serving_config(const Command& /*command*/) const {
  return ServingConfig{.is_known = true};
}

ServingCapacity EngineProtocol::capacity(const Reported& reported, const ServingConfig& /*config*/,
                                         const LimitOverrides& overrides) const {
  const Tokens pool =
      overrides.kv_tokens.value_or(reported.pool.value_or(reported.window.value_or(Tokens{})));
  const Tokens window = std::min({overrides.max_context.value_or(Tokens::max()),
                                  reported.window.value_or(Tokens::max()), pool});
  return {.pool = pool,
          .slots = overrides.max_sequences.value_or(reported.slots.value_or(assumed_slots)),
          .window = window,
          .engine_window = reported.window.value_or(window)};
}

std::vector<std::string> EngineProtocol::assumptions(const Reported& reported,
                                                     const ServingConfig& /*config*/,
                                                     const LimitOverrides& overrides,
                                                     const ServingCapacity& /*in_force*/) const {
  std::vector<std::string> notes;
  if (!overrides.kv_tokens && !reported.pool) {
    notes.emplace_back(
        "the engine does not report its pool, so one window is assumed: see --kv-tokens");
  }
  if (!overrides.max_sequences && !reported.slots) {
    notes.push_back(fmt::format(
        "the engine does not report its sequences, so {} are assumed: see --max-sequences",
        assumed_slots));
  }
  return notes;
}

CountingSupport EngineProtocol::counting_support(ServerReplies& /*server*/) const { return {}; }

std::optional<TokenCounting> EngineProtocol::token_counting(
    const protocol::Request& /*request*/) const {
  return std::nullopt;
}

std::optional<std::string> EngineProtocol::rewrite(const protocol::Request& request,
                                                   const Rewrite& changes) const {
  std::vector<json::Edit> edits;
  if (changes.limit) request.endpoint->write_limit(request, *changes.limit, edits);
  if (changes.stream) protocol::openai::write_stream(edits);
  add_edits(request, changes, edits);
  if (edits.empty()) return std::nullopt;
  return request.fields.edited(edits);
}

void EngineProtocol::add_edits(const protocol::Request& /*request*/, const Rewrite& /*changes*/,
                               std::vector<json::Edit>& /*edits*/) const {}

std::optional<HttpCall> EngineProtocol::clear_slot(std::uint32_t /*slot*/) const {
  return std::nullopt;
}

std::optional<BatchingProbe> EngineProtocol::batching_probe(Tokens /*pool*/) const {
  return std::nullopt;
}

const TruncationGuard* EngineProtocol::truncation_guard() const { return nullptr; }

std::unique_ptr<protocol::SpliceExtension> EngineProtocol::splice_extension() const {
  return nullptr;
}

bool EngineProtocol::logs_invalid_json(std::string_view /*path*/) const { return false; }

std::span<const protocol::ReplyField> EngineProtocol::reply_fields() const { return {}; }

std::optional<double> EngineProtocol::read_prefill_time(std::string_view /*event*/) const {
  return std::nullopt;
}

bool EngineProtocol::says_too_long(std::string_view message) const {
  return contains(message, "maximum context length");
}

bool EngineProtocol::says_it_cannot_generate(std::string_view /*reply*/) const { return false; }

bool EngineProtocol::says_unparsable(std::string_view /*message*/) const { return false; }

MetricNames EngineProtocol::metric_names() const { return {}; }

std::vector<WorkProbe> EngineProtocol::work_probes() const {
  if (metric_names().generated.empty()) return {};
  return {metrics_work_probe};
}

std::optional<ActivitySource> EngineProtocol::activity_source() const { return std::nullopt; }

std::optional<SleepCheck> EngineProtocol::sleep_check() const { return std::nullopt; }

}  // namespace oomless::engine
