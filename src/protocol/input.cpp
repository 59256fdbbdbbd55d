#include "protocol/input.h"

#include <algorithm>

#include "base/text.h"
#include "protocol/media.h"

namespace oomless::protocol {
namespace {

void add_media(std::string_view part, Request& request) {
  ++request.media;
  request.media_bytes += part.size();
  if (request.media_parts.size() < max_media_parts) request.media_parts.push_back(part);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the body, which `json::validate` has bounded.
void count_media(std::string_view parts, json::Shortcuts shortcuts, Request& request) {
  for (json::Items part(json::is_array(parts) ? parts : "", shortcuts); part.next();) {
    std::string type;
    std::string_view content;
    std::string_view output;
    for (json::Items member(part.value(), shortcuts); member.next();) {
      if (member.has_name("type")) type = json::to_text(member.value());
      if (member.has_name("content")) content = member.value();
      if (member.has_name("output")) output = member.value();
    }
    if (is_media_type(type)) {
      add_media(part.value(), request);
    } else if (type != "text") {
      count_media(content, shortcuts, request);
      count_media(output, shortcuts, request);
    }
  }
}

void count_images(std::string_view images, json::Shortcuts shortcuts, Request& request) {
  for (json::Items image(images, shortcuts); image.next();) add_media(image.value(), request);
}

bool is_assistant(std::string_view role) {
  return role == R"("assistant")" || (contains(role, "\\") && json::to_text(role) == "assistant");
}

/// For a list of typed items, in which the model's own have its role or no role at all.
void read_turns(std::string_view items, json::Shortcuts shortcuts, Request& request) {
  for (json::Items item(json::is_array(items) ? items : "", shortcuts); item.next();) {
    request.has_earlier_turns |= request.has_prefill;
    request.has_prefill = false;
    for (json::Items member(item.value(), shortcuts); member.next();) {
      request.has_prefill |= (member.has_name("role") && is_assistant(member.value())) ||
                             (member.has_name("type") && is_one_of(json::to_text(member.value()),
                                                                   {"reasoning", "function_call"}));
    }
  }
}

}  // namespace

Result<std::string_view> read_messages(json::Shortcuts shortcuts, Request& request) {
  const std::string_view messages = request.fields["messages"];
  if (!json::is_array(messages)) return fail("'messages' must be an array");
  std::string_view role;
  for (json::Items message(messages, shortcuts); message.next();) {
    std::string_view content;
    role = {};
    for (json::Items member(message.value(), shortcuts); member.next();) {
      if (member.has_name("role")) role = member.value();
      if (member.has_name("content")) content = member.value();
      if (member.has_name("images")) count_images(member.value(), shortcuts, request);
    }
    // An engine may print a malformed message to its log, where no prompt belongs.
    if (!json::is_string(role)) return fail("each message needs a 'role'");
    if (!is_one_of(content, {"", "null"}) && !json::is_string(content) &&
        !json::is_array(content)) {
      return fail("a message's 'content' must be a string or a list of parts");
    }
    count_media(content, shortcuts, request);
    request.has_earlier_turns |= request.has_prefill;
    request.has_prefill = is_assistant(role);
  }
  // A whole reply repeats an assistant prefill, and a stream does not.
  request.needs_whole_reply |= request.has_prefill;
  return messages;
}

Result<std::string_view> read_prompts(json::Shortcuts shortcuts, Request& request) {
  const std::string_view prompt = request.fields["prompt"];
  if (prompt.empty()) return fail("'prompt' is required");
  bool is_list = json::is_array(prompt);
  for (json::Items item(prompt, shortcuts); is_list && item.next();)
    is_list = !json::is_number(item.value());
  if (!is_list) request.prompts.push_back(prompt);
  for (json::Items item(prompt, shortcuts); is_list && item.next();) {
    if (request.prompts.size() == max_prompts)
      return fail("'prompt' lists more than {} prompts", max_prompts);
    request.prompts.push_back(item.value());
  }
  if (request.prompts.empty()) return fail("'prompt' must not be empty");
  for (std::string_view& one : request.prompts) {
    if (!json::is_object(one)) continue;
    count_images(json::member(one, "multimodal_data"), shortcuts, request);
    one = json::member(one, "prompt_string");
    request.resumable = Resumable::never;
  }
  // Text that follows a list of tokens is not always split as the model wrote it.
  if (json::is_array(request.prompts.front()))
    request.resumable = std::min(request.resumable, Resumable::roughly);
  const auto is_prompt = [](auto one) { return json::is_string(one) || json::is_array(one); };
  if (!std::ranges::all_of(request.prompts, is_prompt))
    return fail("'prompt' must be a string, a list of tokens, or a list of those");
  return prompt;
}

Result<std::string_view> read_parts(json::Shortcuts shortcuts, Request& request) {
  const Fields& fields = request.fields;
  const std::string_view input = fields.first_of({"input", "prompt"});
  count_media(input, shortcuts, request);
  read_turns(input, shortcuts, request);
  count_images(fields["images"], shortcuts, request);
  request.has_history = fields.is_set("previous_response_id") || fields.is_set("conversation");
  return input;
}

Result<std::string_view> read_texts(json::Shortcuts shortcuts, Request& request) {
  const Fields& fields = request.fields;
  const std::string_view texts =
      fields.first_of({"input", "content", "prompt", "text", "input_ids", "documents", "texts"});
  request.query = fields["query"];
  request.has_history = fields.is_set("image_data");
  json::Items item(texts, shortcuts);
  if (!json::is_array(texts) || !item.next() || json::is_number(item.value())) {
    request.prompts.push_back(texts.empty() ? request.body : texts);
    return texts;
  }
  do {
    if (request.prompts.size() == max_prompts)
      return fail("The request lists more than {} inputs", max_prompts);
    request.prompts.push_back(item.value());
  } while (item.next());
  return texts;
}

}  // namespace oomless::protocol
