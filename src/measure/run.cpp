#include "measure/run.h"

#include <algorithm>
#include <ctime>
#include <filesystem>

#include <fmt/chrono.h>

#include "base/quantity.h"
#include "base/text.h"
#include "engine/estimate.h"
#include "engine/listen_config.h"
#include "measure/envelope/setup.h"
#include "model/hub/library.h"
#include "plan/local/engine_keys.h"
#include "plan/local/machine.h"
#include "platform/host/files.h"
#include "platform/net/socket.h"

namespace oomless::measure {
namespace {

namespace fs = std::filesystem;
using envelope::Envelope;

/// What shapes a run's cells, spelled as options. A resumed run must have the same.
std::string describe_load(const Options& options) {
  std::vector<std::string> words;
  const auto add = [&](std::string_view name, const auto& values, auto number) {
    std::vector<std::string> items;
    items.reserve(values.size());
    for (const auto& value : values) items.push_back(std::to_string(std::invoke(number, value)));
    if (!items.empty()) words.push_back(fmt::format("{} {}", name, join(items, ",")));
  };
  add("--prompt-tokens", options.grid.prompts, &Tokens::value);
  add("--output-tokens", options.grid.outputs, &Tokens::value);
  add("--concurrency", options.grid.concurrencies, std::identity());
  if (options.requests) words.push_back(fmt::format("--requests {}", *options.requests));
  if (options.shared_prefix > Tokens{})
    words.push_back(fmt::format("--shared-prefix {}", options.shared_prefix.value));
  if (!options.schedule.empty())
    words.push_back(fmt::format("a schedule of {} requests over {:.0f} s", options.schedule.size(),
                                to_seconds(options.schedule.back().due)));
  return words.empty() ? "search" : join(words, " ");
}

class Measurement {
 public:
  Measurement(Options options, const Output& output, const RunCallbacks& callbacks)
      : options_(std::move(options)), output_(output), callbacks_(callbacks) {}

  Result<Envelope> run() && {
    std::error_code error;
    fs::create_directories(output_.folder, error);
    if (error) return fail("--out {}: {}", printable(output_.folder), error.message());
    envelope::Setup setup = TRY(prepare_command());
    const bool resumes =
        output_.resume == Output::Resume::required ||
        (output_.resume == Output::Resume::if_present && fs::exists(path("envelope.json"), error));
    if (resumes) envelope_ = TRY(at("--resume", envelope::read_envelope(path("envelope.json"))));
    if (resumes &&
        (envelope_.load != describe_load(options_) || envelope_.slo != options_.slo.words()))
      return fail("--resume: that run was given another load or --slo: {} {}", envelope_.load,
                  envelope_.slo);

    Session session(options_, envelope_, callbacks_.observer, [this] { return save(); });
    const Result<> opened = session.open(setup);
    callbacks_.end_progress();
    TRY(opened);
    if (const std::string stale = resumes ? staleness(envelope_.setup, setup) : ""; !stale.empty())
      return fail("--resume: the set-up is not the same: {}", stale);
    if (!resumes) last_run_kept_as_ = path("envelope.previous.json");
    envelope_.date = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
    envelope_.complete = false;
    envelope_.setup = std::move(setup);
    envelope_.load = describe_load(options_);
    envelope_.slo = options_.slo.words();
    const Result<> ran = session.run();
    callbacks_.end_progress();
    TRY(ran);
    TRY(save());
    return envelope_;
  }

 private:
  [[nodiscard]] std::string path(std::string_view name) const {
    return fmt::format("{}/{}", output_.folder, name);
  }

  Result<envelope::Setup> prepare_command() {
    if (!options_.command) return envelope::Setup();
    engine::Command command = *options_.command;
    hub::Library library(command.hub_environment());
    const engine::ListenConfig listen = TRY(read_listen_config(command, library));
    if (const std::vector<std::string> keys = TRY(plan::adopt_keys(listen)); !keys.empty())
      options_.key = keys.front();
    options_.url = {TRY(net::free_loopback_address()), listen.prefix};
    options_.engine_log = path("engine.log");
    if (command.engine->traits().serves_any_model()) command.assumed.model = options_.model;

    const Result<engine::Machine> machine = plan::describe_machine({}, command);
    if (!machine) return envelope::Setup{.engine = std::string(command.engine->name())};
    std::optional<engine::Footprint> footprint;
    if (const Result<engine::Footprint> planned = engine::estimate(command, *machine, library))
      footprint = *planned;
    if (footprint && footprint->unmodelled.empty() && footprint->capacity.kv_tokens > Tokens{})
      predict(*footprint);
    return envelope::describe_setup(command, *machine, footprint, library);
  }

  void predict(const engine::Footprint& footprint) {
    const engine::Capacity& capacity = footprint.capacity;
    const Figure host = footprint.total(footprint.host());
    envelope::Prediction& plan = envelope_.predicted.emplace(
        envelope::Prediction{{capacity.kv_tokens, capacity.max_context, capacity.max_sequences},
                             host.expected,
                             host.high});
    for (engine::Device gpu = 0; gpu < footprint.host(); ++gpu) {
      plan.gpu_bytes = std::max(plan.gpu_bytes.value_or(Bytes{}), footprint.total(gpu).expected);
      plan.gpu_high_bytes =
          std::max(plan.gpu_high_bytes.value_or(Bytes{}), footprint.total(gpu).high);
    }
    saved_state_ = envelope::saved_state(footprint);
  }

  /// A short run does not fill a prompt cache, and a limit that is set by its peak would kill
  /// later.
  void recommend_memory_request() {
    envelope::Memory& memory = envelope_.memory;
    if (!memory.peak_host_bytes) return;
    const std::string verdict = envelope_.soak ? envelope_.soak->verdict : "unknown";
    const Bytes more =
        verdict == "plateau" && saved_state_ < memory.peak_host_bytes ? Bytes{} : saved_state_;
    memory.request_bytes =
        round_up(output_.margin.over(*memory.peak_host_bytes + more), mebibytes(1).value);
    memory.request_basis = "the peak and a margin";
    if (more > Bytes{})
      memory.request_basis =
          fmt::format("the peak, the {} that its prompt cache may still grow by, and a margin",
                      format_size(more));
    if (more == Bytes{} && verdict == "growth")
      memory.request_basis += "; but memory was still growing, so that is a floor";
    if (!envelope_.limits || !envelope_.predicted ||
        !reaches(*envelope_.limits, envelope_.predicted->capacity))
      memory.request_basis +=
          "; it holds only within the approved limits, which `serve --envelope` enforces";
  }

  Result<> save() {
    envelope_.limits = approved_limits(envelope_);
    envelope_.beyond = describe_beyond(envelope_);
    recommend_memory_request();
    const report::Document page = callbacks_.render(envelope_);
    TRY(host::replace_file(path("envelope.json"), to_json(envelope_), last_run_kept_as_));
    last_run_kept_as_.clear();
    TRY(host::replace_file(path("envelope.md"), page.to_markdown()));
    return host::replace_file(path("envelope.html"), page.to_html());
  }

  Options options_;
  const Output& output_;
  const RunCallbacks& callbacks_;
  Envelope envelope_;
  Bytes saved_state_;
  std::string last_run_kept_as_;  ///< Until this run's first save.
};

}  // namespace

Result<Envelope> run_measurement(Options options, const Output& output,
                                 const RunCallbacks& callbacks) {
  return Measurement(std::move(options), output, callbacks).run();
}

}  // namespace oomless::measure
