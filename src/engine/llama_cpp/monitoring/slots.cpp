#include "engine/llama_cpp/monitoring/slots.h"

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::engine::llama_cpp {
namespace {

std::optional<WorkReport> read_slot_work(std::string_view reply) {
  if (!json::is_array(trim(reply))) return std::nullopt;
  const auto number = [](std::string_view object, std::string_view name) {
    return parse_number<double>(json::member(object, name));
  };
  WorkReport report;
  for (json::Items slots(trim(reply)); slots.next();) {
    const std::string_view slot = slots.value();
    std::string_view next = json::member(slot, "next_token");
    if (json::Items list(json::is_array(next) ? next : ""); list.next()) next = list.value();
    const std::optional<double> read = number(slot, "n_prompt_tokens_processed");
    report.counter += number(slot, "id_task").value_or(0) + read.value_or(0) +
                      number(next, "n_decoded").value_or(0);
    // The builds that do not report a prompt's progress answer only between two batches.
    report.is_proof |= !read && json::member(slot, "is_processing") == "true";
  }
  return report;
}

}  // namespace

constexpr WorkProbe slots_work_probe{"/slots", read_slot_work};

}  // namespace oomless::engine::llama_cpp
