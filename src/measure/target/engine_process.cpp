#include "measure/target/engine_process.h"

#include <fcntl.h>

#include "engine/protocol.h"
#include "model/hub/library.h"
#include "platform/host/files.h"

namespace oomless::measure {
namespace {

constexpr Bytes longest_log = mebibytes(256);

engine::Command on_port(const engine::Command& command, std::uint16_t port) {
  hub::Library library(command.hub_environment());
  return command.engine->moved_to_port(command, port, library);
}

}  // namespace

EngineProcess::EngineProcess(const engine::Command& command, net::Url url, std::string key,
                             std::string log, engine::PostMortemFactory start_post_mortem)
    : command_(on_port(command, url.address.port)),
      upstream_(std::move(url), std::move(key)),
      log_(std::move(log)),
      start_post_mortem_(std::move(start_post_mortem)) {}

Result<> EngineProcess::start() {
  process_.reset();
  death_.reset();
  post_mortem_ = start_post_mortem_();
  const auto file = std::make_shared<host::Descriptor>(
      open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
  process_ = TRY(host::ChildProcess::start(command_.words(),
                                           [file, &post_mortem = *post_mortem_, written = Bytes{}](
                                               int /*descriptor*/, std::string_view text) mutable {
                                             post_mortem.feed(text);
                                             if ((written += Bytes{text.size()}) < longest_log)
                                               (void)host::write_all(file->number(), text);
                                           }));
  return {};
}

bool EngineProcess::is_ready() {
  const auto reply =
      upstream_.call(command_.engine->protocol().traits().probe_route, "", std::chrono::seconds(1));
  return reply && reply->status == 200;
}

std::optional<std::string> EngineProcess::death() {
  const std::optional<host::Ending> ending = process_ ? process_->ending() : std::nullopt;
  if (!ending) return death_;
  process_.reset();
  post_mortem_->feed(fmt::format("\nthe engine {}\n", ending->words()));
  const engine::Diagnosis diagnosis = post_mortem_->diagnose("");
  death_ = "the engine " + ending->words();
  if (diagnosis.out_of_memory)
    *death_ += fmt::format(" ({}: {})", diagnosis.code, diagnosis.reason);
  return death_;
}

}  // namespace oomless::measure
