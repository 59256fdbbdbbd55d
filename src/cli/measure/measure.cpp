#include <algorithm>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <memory>

#include <fmt/chrono.h>
#include <unistd.h>

#include "base/quantity.h"
#include "base/text.h"
#include "cli/machine_options.h"
#include "cli/measure/comparison_report.h"
#include "cli/measure/envelope_report.h"
#include "cli/measure/options.h"
#include "diagnose/post_mortem.h"
#include "engine/frontage.h"
#include "engine/settings_list.h"
#include "gateway/http/auth.h"
#include "measure/envelope/setup.h"
#include "model/hub/library.h"
#include "platform/host/descriptor.h"
#include "platform/host/files.h"
#include "platform/net/socket.h"

namespace oomless::cli {
namespace {

namespace fs = std::filesystem;
using envelope::Envelope;

volatile std::sig_atomic_t is_interrupted = 0;

/// A second signal ends the process, and the engine with it.
void catch_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { is_interrupted = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

Result<> confirm(const net::Url& url) {
  const std::string host = lower(url.address.host);
  const bool is_numeric = host.find_first_not_of("0123456789.") == std::string::npos;
  if (is_one_of(host, {"localhost", "::1", "0.0.0.0"}) || (is_numeric && host.starts_with("127.")))
    return {};
  const std::string risk =
      url.to_string() + " is not on this machine, and measuring can make it fail its other users";
  if (isatty(STDIN_FILENO) == 0) return fail("{}: add --yes", risk);
  std::fputs((risk + ". Go on? [y/N] ").c_str(), stderr);
  std::string answer;
  std::getline(std::cin, answer);
  return is_one_of(lower(trim(answer)), {"y", "yes"}) ? Result<>() : fail("nothing was sent");
}

/// One run, and its three files.
class Run {
 public:
  Run(const MeasureOptions& given, measure::Options options, std::string folder,
      const Invocation& invocation)
      : given_(given),
        options_(std::move(options)),
        folder_(std::move(folder)),
        style_(style_for(invocation.environment, STDERR_FILENO)),
        has_bar_(isatty(STDERR_FILENO) != 0) {}

  Result<Envelope> go() && {
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) return fail("--out {}: {}", printable(folder_), error.message());
    envelope::Setup setup = TRY(prepare_engine());
    const bool resumes =
        given_.resume && (fs::exists(path("envelope.json"), error) || !given_.vary);
    if (resumes) envelope_ = TRY(at("--resume", read_envelope(path("envelope.json"))));
    if (resumes &&
        (envelope_.load != describe_load(options_) || envelope_.slo != options_.slo.words()))
      return fail("--resume: that run was given another load or --slo: {} {}", envelope_.load,
                  envelope_.slo);

    measure::Session session(options_, envelope_,
                             {[this](auto... state) { draw(state...); },
                              [this](const envelope::Cell& cell) { say(cell_line(cell, style_)); },
                              [this] { return save(); }, &is_interrupted});
    const Result<> opened = session.open(setup);
    say("");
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
    say("");
    TRY(ran);
    TRY(save());
    return envelope_;
  }

 private:
  [[nodiscard]] std::string path(std::string_view name) const {
    return fmt::format("{}/{}", folder_, name);
  }

  Result<envelope::Setup> prepare_engine() {
    if (!options_.command) return envelope::Setup();
    engine::Command command = *options_.command;
    hub::Library library(command);
    const engine::Frontage frontage = TRY(read_frontage(command, library));
    if (options_.key.empty() && !frontage.key_files.empty())
      options_.key = TRY(gateway::read_keys(frontage.key_files.front())).front();
    if (!frontage.keys.empty()) options_.key = frontage.keys.front();
    options_.url = {TRY(net::free_loopback_address()), frontage.prefix};
    options_.engine_log = path("engine.log");
    if (command.kind == engine::Kind::ollama) command.assumed.model = options_.model;

    const Result<engine::Machine> machine = describe_machine({}, command);
    if (!machine) return envelope::Setup{.engine = std::string(name_of(command.kind))};
    std::optional<engine::Footprint> footprint;
    if (const Result<engine::Footprint> planned = engine::estimate(command, *machine, library))
      footprint = *planned;
    if (footprint && footprint->unmodelled.empty() && footprint->capacity.kv_tokens > Tokens{})
      predict(*footprint);
    return describe_setup(command, *machine, footprint, library);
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
    saved_state_ = saved_state(footprint);
  }

  /// A short run does not fill a prompt cache, and a limit that is set by its peak would kill
  /// later.
  void size_request() {
    envelope::Memory& memory = envelope_.memory;
    if (!memory.peak_host_bytes) return;
    const std::string verdict = envelope_.soak ? envelope_.soak->verdict : "unknown";
    const Bytes more =
        verdict == "plateau" && saved_state_ < memory.peak_host_bytes ? Bytes{} : saved_state_;
    memory.request_bytes =
        round_up(given_.margin.over(*memory.peak_host_bytes + more), mebibytes(1).value);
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
    size_request();
    const report::Document page = envelope_report(envelope_, /*in_full=*/true);
    TRY(host::replace_file(path("envelope.json"), to_json(envelope_), last_run_kept_as_));
    last_run_kept_as_.clear();
    TRY(host::replace_file(path("envelope.md"), page.to_markdown()));
    return host::replace_file(path("envelope.html"), page.to_html());
  }

  void say(const std::string& text) const {
    std::fputs(((has_bar_ ? "\r\x1b[K" : "") + text).c_str(), stderr);
  }

  void draw(std::string_view doing, double share, Duration left) const {
    const auto seconds = std::max<std::int64_t>(left / std::chrono::seconds(1), 0);
    if (!has_bar_) return;
    say(fmt::format("{} {}  {}", style_.bar(share, share, report::Tone::good),
                    left == Duration{}
                        ? ""
                        : fmt::format("{} {}:{:02} left", share > 0.1 ? "about" : "at most",
                                      seconds / 60, seconds % 60),
                    doing));
  }

  const MeasureOptions& given_;
  measure::Options options_;
  std::string folder_;
  report::Style style_;
  bool has_bar_;
  Envelope envelope_;
  Bytes saved_state_;
  std::string last_run_kept_as_;  ///< Until this run's first save.
};

Result<Exit> run_variants(const MeasureOptions& given, const measure::Options& options,
                          const Invocation& invocation) {
  const std::vector<std::string>& values = given.vary->values;
  std::vector<measure::Options> runs(values.size(), options);
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (const std::string& name : given.vary->names)
      runs[i].command = TRY(at("--vary", engine::with_setting(*runs[i].command, name, values[i])));
  }
  std::vector<Envelope> envelopes;
  std::vector<std::string> folders;
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::string name = values[i].substr(0, 100);
    std::ranges::replace_if(
        name, [](char c) { return !is_letter(c) && !is_digit(c) && c != '_' && c != '-'; }, '_');
    if (std::ranges::count(folders, given.out + "/" + name) > 0) name += fmt::format("-{}", i + 1);
    folders.push_back(given.out + "/" + name);
    complain(fmt::format("measuring {} into {}",
                         printable(join(given.vary->names, " and ") + " " + values[i]),
                         printable(folders.back())));
    const Result<Envelope> envelope = Run(given, runs[i], folders.back(), invocation).go();
    if (!envelope && i == 0) return tl::make_unexpected(envelope.error());
    if (!envelope) complain(envelope.error().message);
    envelopes.push_back(
        envelope.value_or(Envelope{.load = envelopes.empty() ? "" : envelopes.front().load}));
    if (is_interrupted != 0) return Exit::no;
  }
  std::vector<std::string> objects;
  for (std::size_t i = 1; i < values.size(); ++i) {
    const compare::Comparison comparison = compare::compare(
        envelopes.front(), envelopes[i], compare::usual_tolerance, given.vary->names.size());
    objects.push_back(comparison_json(comparison));
    const report::Document page = comparison_report(comparison, values.front(), values[i]);
    TRY(host::replace_file(folders[i] + "/comparison.md", page.to_markdown()));
    if (!given.json)
      std::fputs(("\n" + page.to_terminal(style_for(invocation.environment))).c_str(), stdout);
  }
  if (given.json)
    std::fputs(fmt::format("{{\"schema\": \"oomless.vary/1\", \"comparisons\": [{}]}}\n",
                           join(objects, ","))
                   .c_str(),
               stdout);
  return Exit::done;
}

Result<Exit> run_measure(const MeasureOptions& given, const Invocation& invocation) {
  measure::Options options = TRY(given.resolve(invocation));
  if (given.url && !given.yes) TRY(confirm(options.url));
  if (!given.url)
    options.command =
        TRY(engine::recognise(invocation.command, invocation.environment, given.engine));
  options.post_mortem = diagnose::start_post_mortem;
  catch_signals();
  host::allow_descriptors(2 * measure::max_concurrency);
  if (given.vary) return run_variants(given, options, invocation);
  const Envelope envelope = TRY(Run(given, std::move(options), given.out, invocation).go());
  const std::string text = given.json ? to_json(envelope)
                                      : "\n" + envelope_report(envelope, /*in_full=*/false)
                                                   .to_terminal(style_for(invocation.environment));
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
  for (const std::string& warning : given.json ? envelope.warnings : std::vector<std::string>())
    complain(warning);
  complain(fmt::format("the envelope is in {}/envelope.json, .md and .html", printable(given.out)));
  if (envelope.limits)
    complain(fmt::format("to enforce it, give serve --envelope {}",
                         printable(shell_join(std::vector{given.out}))));
  return envelope.limits && is_interrupted == 0 ? Exit::done : Exit::no;
}

}  // namespace

Verb measure_verb() {
  const auto given = std::make_shared<MeasureOptions>();
  return {"measure", "Find what a deployment really carries, and write it down as an envelope",
          "Examples:\n"
          "  oomless measure -- llama-server -m model.gguf -c 8192\n"
          "  oomless measure --prompt-tokens 512,8K --concurrency 1,8 --slo ttft=2s "
          "http://localhost:8000\n"
          "  oomless measure --vary -ctk,-ctv=f16,q4_0 --quality checks.jsonl -- llama-server -m "
          "model.gguf",
          given->options(),
          [given](const Invocation& invocation) { return run_measure(*given, invocation); }};
}

}  // namespace oomless::cli
