#include "plan/local/load_check.h"

#include <map>
#include <memory>

#include "model/hub/library.h"
#include "plan/preflight.h"

namespace oomless::plan {
namespace {

/// A store names each file by its digest, so a new pull gives another text.
std::string identity_of(const model::StoredModel& stored) {
  std::string files = stored.parameters + '\n' + stored.weights.name;
  if (stored.projector) files += '\n' + stored.projector->name;
  for (const model::Location& adapter : stored.adapters) files += '\n' + adapter.name;
  return files;
}

class LoadPlanner {
 public:
  LoadPlanner(engine::Command command, engine::Machine machine, std::uint32_t slots)
      : command_(std::move(command)), machine_(std::move(machine)), slots_(slots) {
    // A client's model name must not send the gateway anywhere.
    command_.environment["HF_HUB_OFFLINE"] = "1";
  }

  bool fits(const std::string& model, Tokens context) {
    constexpr std::size_t max_answers = 256;
    hub::Library library(command_.hub_environment());
    const Result<model::StoredModel> stored =
        library.stored_model(*command_.engine->store(), model);
    if (!stored) return false;
    const std::pair question(identity_of(*stored), context);
    if (const auto known = answers_.find(question); known != answers_.end()) return known->second;
    command_.assumed.model = model;
    command_.assumed.load = {context, slots_};
    if (answers_.size() == max_answers) answers_.clear();
    return answers_[question] = is_sure_to_fit(command_, machine_, library);
  }

 private:
  engine::Command command_;
  engine::Machine machine_;
  std::uint32_t slots_;
  std::map<std::pair<std::string, Tokens>, bool> answers_;
};

}  // namespace

LoadCheck make_load_check(const engine::Command& command, const engine::Machine& machine,
                          std::uint32_t slots) {
  if (command.engine->store() == nullptr) return {};
  return [planner = std::make_shared<LoadPlanner>(command, machine, slots)](
             const std::string& model, Tokens context) { return planner->fits(model, context); };
}

}  // namespace oomless::plan
