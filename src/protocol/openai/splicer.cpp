#include "protocol/openai/splicer.h"

#include "protocol/openai/api.h"

namespace oomless::protocol::openai {
namespace {

std::string_view inside(std::string_view value) {
  return value.size() < 2 ? std::string_view() : value.substr(1, value.size() - 2);
}

}  // namespace

bool can_splice(const Request& request) {
  const bool is_text = request.is_for(chat) ||
                       (request.is_for(completions) && json::is_string(request.prompts.front()));
  return is_text && !request.has_tools && !request.has_hidden_state;
}

std::string Splicer::take(const Event& event) {
  if (id_.empty()) {
    id_ = json::member(event.data, "id");
    created_ = json::member(event.data, "created");
  }
  json::Items choices(json::member(event.data, "choices"));
  const std::string_view choice = choices.next() ? choices.value() : "";
  const std::string_view delta = json::member(choice, "delta");
  content_ +=
      inside(request_.is_for(chat) ? json::member(delta, "content") : json::member(choice, "text"));
  reasoning_ += inside(json::member(delta, "reasoning_content"));

  const std::string_view reason = json::member(choice, "finish_reason");
  if (reason.empty() && ending_.empty()) {
    if (is_first_) return std::string(event.data);
    return json::member(delta, "role").empty() ? rewritten(event.data) : "";
  }
  was_cut_ |= reason == R"("length")";
  latest_ = event.usage.value_or(latest_);
  if (extension_) extension_->note_ending(event.data, is_first_);
  if (is_first_) cached_ = json::member(json::member(event.data, "usage"), "prompt_tokens_details");
  ending_.emplace_back(event.data);
  return {};
}

std::string Splicer::continued_body() const {
  const Fields& fields = request_.fields;
  if (request_.is_for(completions)) {
    return fields.edited(
        {{"prompt", fmt::format(R"("{}{}")", inside(request_.prompts.front()), content_)}});
  }
  if (content_.empty() && reasoning_.empty()) return std::string(request_.body);
  const std::string thoughts =
      reasoning_.empty() ? "" : fmt::format(R"(,"reasoning_content":"{}")", reasoning_);
  return fields.edited({{"messages", fmt::format(R"([{},{{"role":"assistant","content":"{}"{}}}])",
                                                 inside(fields["messages"]), content_, thoughts)}});
}

void Splicer::next_stream() {
  earlier_ = usage();
  latest_ = {};
  ending_.clear();
  is_first_ = was_cut_ = false;
}

std::vector<std::string> Splicer::ending() const {
  if (is_first_) return ending_;
  std::vector<std::string> events;
  events.reserve(ending_.size());
  for (const std::string& data : ending_) events.push_back(rewritten(data));
  return events;
}

std::string Splicer::rewritten(std::string_view data) const {
  std::vector<json::Edit> edits{{"id", id_}, {"created", created_}};
  const auto number = [](Tokens tokens) { return std::to_string(tokens.value); };
  const Usage whole = usage();
  if (const std::string_view own = json::member(data, "usage"); !own.empty()) {
    edits.push_back(
        {"usage", json::edited(own, {{"completion_tokens", number(whole.output)},
                                     {"prompt_tokens", number(whole.prompt)},
                                     {"total_tokens", number(whole.prompt + whole.output)},
                                     {"prompt_tokens_details", cached_}})});
  }
  if (extension_ && !ending_.empty()) extension_->amend(data, whole, edits);
  return json::edited(data, edits);
}

}  // namespace oomless::protocol::openai
