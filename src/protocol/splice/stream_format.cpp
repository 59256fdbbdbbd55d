#include "protocol/splice/stream_format.h"

#include "base/text.h"

namespace oomless::protocol {

std::string appended(std::string_view list, std::string_view items) {
  const std::string_view present = trim(inside(list));
  return fmt::format("[{}{}{}]", present, present.empty() ? "" : ",", items);
}

void count_earlier_block(std::string_view data, std::string_view name, const Answer& answer,
                         std::vector<json::Edit>& edits) {
  const auto index = json::to_integer(json::member(data, name));
  if (index && answer.has_uncounted_block) edits.push_back({name, std::to_string(*index + 1)});
}

void resume_prompt(const Request& request, const Answer& answer, std::vector<json::Edit>& edits) {
  const std::string_view prompt =
      request.prompts.empty() ? request.fields["prompt"] : request.prompts.front();
  edits.push_back({"prompt", json::is_array(prompt)
                                 ? appended(prompt, fmt::format(R"("{}")", answer.content))
                                 : fmt::format(R"("{}{}")", inside(prompt), answer.content)});
}

}  // namespace oomless::protocol
