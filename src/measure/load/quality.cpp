#include "measure/load/quality.h"

#include <algorithm>
#include <memory>

#include <re2/re2.h>

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::measure {
namespace {

constexpr std::int64_t usual_answer = 128;
constexpr std::size_t max_checks = 100'000;

Result<> add_check(std::string_view kind, std::string_view value, Question& question,
                   std::size_t& checks) {
  if (++checks > max_checks) return fail("there are more checks than the limit of {}", max_checks);
  if (!json::is_string(value)) return fail("`{}` takes a text, or a list of texts", kind);
  const std::string wanted = json::to_text(value);
  if (kind == "matches") {
    const auto pattern = std::make_shared<RE2>(wanted, RE2::Quiet);
    if (!pattern->ok()) return fail("`matches` is not a regular expression of RE2's");
    question.checks.emplace_back(
        [pattern](std::string_view answer) { return RE2::PartialMatch(answer, *pattern); });
  } else if (kind == "equals") {
    question.checks.emplace_back([wanted](std::string_view answer) {
      return equal_ignoring_case(trim(answer), trim(wanted));
    });
  } else {
    question.checks.emplace_back(
        [part = lower(wanted), is_wanted = kind == "contains"](std::string_view answer) {
          return contains(lower(answer), part) == is_wanted;
        });
  }
  return {};
}

Result<Question> read_question(std::string_view object, std::size_t& checks) {
  TRY(json::validate(object));
  Question question;
  const std::int64_t limit =
      json::to_integer(json::member(object, "max_tokens")).value_or(usual_answer);
  if (limit < 1) return fail("`max_tokens` must be at least 1");
  question.request.output = std::min(Tokens{static_cast<std::uint64_t>(limit)}, max_tokens);
  for (json::Items field(json::is_object(object) ? object : ""); field.next();) {
    const std::string name = json::to_text(field.quoted_name());
    if (name == "prompt" && json::is_string(field.value())) {
      question.request.messages = fmt::format(R"([{{"role":"user","content":{}}}])", field.value());
    } else if (name == "messages" && json::is_array(field.value())) {
      question.request.messages = field.value();
    } else if (is_one_of(name, {"contains", "not_contains", "equals", "matches"})) {
      if (!json::is_array(field.value())) TRY(add_check(name, field.value(), question, checks));
      for (json::Items item(json::is_array(field.value()) ? field.value() : ""); item.next();)
        TRY(add_check(name, item.value(), question, checks));
    } else if (!is_one_of(name, {"max_tokens", "name", "id"})) {
      return fail(
          "{} is not a text `prompt`, a list of `messages`, `max_tokens`, or a check: contains, "
          "not_contains, equals, matches",
          in_quotes(name));
    }
  }
  if (question.request.messages.empty()) return fail("it has no `prompt` and no `messages`");
  return question;
}

}  // namespace

Result<std::vector<Question>> read_questions(std::string_view text) {
  std::vector<std::string_view> objects;
  if (trim(text).starts_with('[')) {
    TRY(json::validate(text));
    for (json::Items item(trim(text)); objects.size() <= max_questions && item.next();)
      objects.push_back(item.value());
  } else {
    for (std::string_view rest = trim(text); !rest.empty() && objects.size() <= max_questions;) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      objects.push_back(trim(line));
      rest = trim(rest.substr(line.size()));
    }
  }
  if (objects.empty() || objects.size() > max_questions)
    return fail("it must have from 1 to {} prompts", max_questions);
  std::vector<Question> questions;
  std::size_t checks = 0;
  for (const std::string_view object : objects) {
    Result<Question> question = read_question(object, checks);
    if (!question)
      return fail("line {}: {}", std::count(text.data(), object.data(), '\n') + 1,
                  question.error().message);
    questions.push_back(std::move(*question));
  }
  return questions;
}

}  // namespace oomless::measure
