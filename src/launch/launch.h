#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/finding.h"
#include "engine/command.h"
#include "launch/container.h"
#include "launch/edits.h"

namespace oomless::launch {

/// The object in the input that one patch changes: a workload, a script, a command line. Each form
/// has its own, which keeps what it needs to write that patch.
class Origin {
 public:
  Origin(std::string its_kind, std::string its_name, std::string its_name_space = {})
      : kind(std::move(its_kind)),
        name(std::move(its_name)),
        name_space(std::move(its_name_space)) {}
  Origin(const Origin&) = delete;
  Origin& operator=(const Origin&) = delete;
  virtual ~Origin() = default;

  /// `edits` has an entry for each of its launches that was planned.
  [[nodiscard]] virtual Patch patch(std::span<const Edits> edits) const = 0;

  /// `Deployment/chat`.
  [[nodiscard]] std::string title() const;

  std::string kind;
  std::string name;
  std::string name_space;
};

/// One engine as somebody starts it, whatever form that was written in. It is all that `plan` sees.
struct Launch {
  engine::Command command;           ///< With the release that an image's tag says.
  std::vector<std::string> gateway;  ///< `oomless serve` and its options, where that is in front.
  std::vector<std::string> unknown;  ///< What bears on the command, and the input does not say.
  std::vector<Finding> findings;     ///< About how the command is written.

  std::optional<Container> container;  ///< Nothing where it runs on the machine itself.
  std::optional<Schedule> schedule;    ///< Only for a container that a cluster places.

  std::shared_ptr<const Origin> origin;
  std::size_t part = 0;        ///< Which of the origin's containers or commands it is.
  std::string container_name;  ///< Empty where it has none.
  int line = 0;

  /// `Deployment/chat, container server`.
  [[nodiscard]] std::string title() const;
};

}  // namespace oomless::launch
