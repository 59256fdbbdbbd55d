#include "measure/replica.h"

#include <fcntl.h>

#include "diagnose/rules.h"
#include "engine/discovery.h"
#include "engine/frontage.h"
#include "platform/host/files.h"

namespace oomless::measure {
namespace {

constexpr Bytes longest_log = mebibytes(256);

}  // namespace

Replica::Replica(engine::Command command, net::Url url, std::string key, std::string log)
    : command_(engine::moved_to_port(std::move(command), url.address.port)),
      upstream_(std::move(url), std::move(key)),
      log_(std::move(log)) {}

Result<> Replica::start() {
  process_.reset();
  death_.reset();
  const auto file = std::make_shared<host::Descriptor>(
      open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
  process_ = TRY(host::ChildProcess::start(command_.words(),
                                           [file, &sieve = output_.emplace(), written = Bytes{}](
                                               int /*descriptor*/, std::string_view text) mutable {
                                             sieve.feed(text);
                                             if ((written += Bytes{text.size()}) < longest_log)
                                               (void)host::write_all(file->number(), text);
                                           }));
  return {};
}

bool Replica::is_ready() {
  const auto reply =
      upstream_.call(engine::probe_route(command_.kind), "", std::chrono::seconds(1));
  return reply && reply->status == 200;
}

std::optional<std::string> Replica::death() {
  const std::optional<host::Ending> ending = process_ ? process_->ending() : std::nullopt;
  if (!ending) return death_;
  process_.reset();
  output_->feed(fmt::format("\nthe engine {}\n", ending->words()));
  diagnose::Incident incident;
  (void)incident.read("output", std::move(*output_).finish());
  const diagnose::Verdict verdict = diagnose::judge(incident).front();
  death_ = "the engine " + ending->words();
  if (verdict.is_memory() && verdict.resource != diagnose::Resource::kv_pool)
    *death_ += fmt::format(" ({}: {})", verdict.code(), verdict.why);
  return death_;
}

}  // namespace oomless::measure
