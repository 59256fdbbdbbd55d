#include "protocol/openai/splicer.h"

#include <algorithm>

#include "base/text.h"

namespace oomless::engine::openai {
namespace {

std::string_view inside(std::string_view value) {
  return value.size() < 2 ? std::string_view() : value.substr(1, value.size() - 2);
}

}  // namespace

std::string Splicer::take(const Event& event) {
  if (id_.empty()) {
    id_ = json::member(event.data, "id");
    created_ = json::member(event.data, "created");
  }
  json::Items choices(json::member(event.data, "choices"));
  const std::string_view choice = choices.next() ? choices.value() : "";
  const std::string_view delta = json::member(choice, "delta");
  content_ += inside(request_.api == Api::chat ? json::member(delta, "content")
                                               : json::member(choice, "text"));
  reasoning_ += inside(json::member(delta, "reasoning_content"));

  const std::string_view reason = json::member(choice, "finish_reason");
  if (reason.empty() && ending_.empty()) {
    if (is_first_) return std::string(event.data);
    return json::member(delta, "role").empty() ? rewritten(event.data) : "";
  }
  was_cut_ |= reason == R"("length")";
  latest_ = event.usage.value_or(latest_);
  const std::string_view timings = json::member(event.data, "timings");
  writing_ms_ += parse_number<double>(json::member(timings, "predicted_ms")).value_or(0);
  if (is_first_) first_timings_ = timings;
  if (is_first_) cached_ = json::member(json::member(event.data, "usage"), "prompt_tokens_details");
  ending_.emplace_back(event.data);
  return {};
}

std::string Splicer::continued_body() const {
  const std::string_view body = request_.body;
  if (request_.api == Api::completion) {
    return json::edited(
        body, {{"prompt", fmt::format(R"("{}{}")", inside(request_.prompts.front()), content_)}});
  }
  if (content_.empty() && reasoning_.empty()) return std::string(body);
  const std::string thoughts =
      reasoning_.empty() ? "" : fmt::format(R"(,"reasoning_content":"{}")", reasoning_);
  return json::edited(
      body,
      {{"messages", fmt::format(R"([{},{{"role":"assistant","content":"{}"{}}}])",
                                inside(json::member(body, "messages")), content_, thoughts)}});
}

void Splicer::go_on() {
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
  if (!json::member(data, "timings").empty() && !ending_.empty()) {
    const double each = writing_ms_ / static_cast<double>(std::max(whole.output, Tokens{1}).value);
    edits.push_back({"timings", json::edited(first_timings_,
                                             {{"predicted_n", number(whole.output)},
                                              {"predicted_ms", fmt::format("{}", writing_ms_)},
                                              {"predicted_per_token_ms", fmt::format("{}", each)},
                                              {"predicted_per_second",
                                               fmt::format("{}", each > 0 ? 1000 / each : 0)}})});
  }
  return json::edited(data, edits);
}

}  // namespace oomless::engine::openai
