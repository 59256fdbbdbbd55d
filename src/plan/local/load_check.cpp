#include "plan/local/load_check.h"

#include <map>

#include "model/hub/library.h"
#include "plan/preflight.h"

namespace oomless::plan {

LoadCheck make_load_check(const engine::Command& command, const engine::Machine& machine,
                          std::uint32_t slots) {
  if (command.engine->store() == nullptr) return {};
  using Answers = std::map<std::pair<std::string, Tokens>, bool>;
  return [command, machine, slots, answers = Answers()](const std::string& model,
                                                        Tokens context) mutable {
    constexpr std::size_t max_answers = 256;
    if (const auto known = answers.find({model, context}); known != answers.end())
      return known->second;
    engine::Command asked = command;
    asked.assumed.model = model;
    asked.assumed.load = {context, slots};
    // A client's model name must not send the gateway anywhere.
    asked.environment["HF_HUB_OFFLINE"] = "1";
    hub::Library library(asked.hub_environment());
    if (!library.stored_model(*asked.engine->store(), model)) return false;
    if (answers.size() == max_answers) answers.clear();
    return answers[{model, context}] = is_sure_to_fit(asked, machine, library);
  };
}

}  // namespace oomless::plan
