#include "serve/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace oomless::serve {

struct Metrics::State {
  prometheus::Family<prometheus::Counter>& counters(const std::string& name,
                                                    const std::string& help) {
    return prometheus::BuildCounter().Name("oomless_" + name).Help(help).Register(registry);
  }

  prometheus::Histogram& histogram(const std::string& name, const std::string& help) {
    const prometheus::Histogram::BucketBoundaries seconds{0.005, 0.025, 0.1, 0.25, 0.5, 1,   2.5,
                                                          5,     10,    30,  60,   120, 300, 900};
    return prometheus::BuildHistogram()
        .Name("oomless_" + name)
        .Help(help)
        .Register(registry)
        .Add({}, seconds);
  }

  void set(const std::string& name, const std::string& help, std::uint64_t value) {
    prometheus::BuildGauge()
        .Name("oomless_" + name)
        .Help(help)
        .Register(registry)
        .Add({})
        .Set(static_cast<double>(value));
  }

  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& requests =
      counters("requests_total", "Requests that have ended, by route and outcome.");
  prometheus::Counter& prompt_tokens =
      counters("prompt_tokens_total", "Prompt tokens of the requests that were admitted.").Add({});
  prometheus::Counter& output_tokens =
      counters("output_tokens_total", "Output tokens, as the engine reported them.").Add({});
  prometheus::Counter& restarts =
      counters("engine_restarts_total", "Times that the wrapped engine was started again.").Add({});
  prometheus::Histogram& queued = histogram("queue_wait_seconds", "From arrival to admission.");
  prometheus::Histogram& first_token =
      histogram("time_to_first_token_seconds", "From arrival to the engine's first token.");
  prometheus::Histogram& duration =
      histogram("request_duration_seconds", "From arrival to the end, for admitted requests.");
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}
Metrics::~Metrics() = default;

void Metrics::count(const Record& record) {
  state_->requests
      .Add({{"route", std::string(record.route)}, {"outcome", std::string(record.outcome)}})
      .Increment();
  if (!record.queued) return;
  state_->queued.Observe(to_seconds(*record.queued));
  state_->duration.Observe(to_seconds(record.total));
  if (record.first_token) state_->first_token.Observe(to_seconds(*record.first_token));
  if (record.prompt) state_->prompt_tokens.Increment(static_cast<double>(record.prompt->value));
  if (record.output) state_->output_tokens.Increment(static_cast<double>(record.output->value));
}

void Metrics::count_restart() { state_->restarts.Increment(); }

std::string Metrics::render(const admission::Scheduler& scheduler, Bytes held) {
  State& state = *state_;
  const admission::Ledger& ledger = scheduler.ledger();
  state.set("ready", "1 while requests are accepted.", scheduler.accepts_requests() ? 1 : 0);
  if (ledger.capacity().pool > Tokens{}) {  // It is not known until the engine has been ready.
    state.set("kv_pool_tokens", "The size of the KV pool.", ledger.capacity().pool.value);
    state.set("slots", "Sequences that may run at once.", ledger.capacity().slots);
  }
  state.set("kv_reserved_tokens", "Tokens reserved for running requests.",
            ledger.reserved().cells.value);
  state.set("requests_running", "Requests that hold a reservation.", ledger.running());
  state.set("requests_waiting", "Requests in the queue.", scheduler.waiting());
  state.set("waiting_tokens", "Tokens that the queued requests need.",
            scheduler.waiting_tokens().value);
  state.set("body_bytes", "Request bodies held in memory.", held.value);
  return prometheus::TextSerializer().Serialize(state.registry.Collect());
}

}  // namespace oomless::serve
