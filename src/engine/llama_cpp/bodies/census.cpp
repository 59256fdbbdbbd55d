#include "engine/llama_cpp/bodies/census.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::engine::llama_cpp {
namespace {

/// `\uXXXX` is at most three bytes. Other escapes count as they are spelled.
std::uint64_t decoded_size(std::string_view quoted) {
  std::uint64_t size = quoted.size();
  for (std::size_t at = quoted.find('\\'); at != std::string_view::npos;
       at = quoted.find('\\', at + 2)) {
    if (quoted.substr(at + 1).starts_with('u') && at + 6 < quoted.size()) {
      size -= 3;
      at += 4;
    }
  }
  return size;
}

bool names_media(std::string_view name) {
  return is_one_of(name, {R"("url")", R"("image_url")", R"("data")", R"("multimodal_data")"});
}

/// A name with an escape may spell anything.
bool may_name_arguments(std::string_view name) {
  return is_one_of(name, {R"("arguments")", R"("input")"}) || contains(name, "\\");
}

std::uint64_t count_quoted_values(std::string_view quoted) {
  const auto starts_value = [](char c) { return c == ',' || c == ':' || c == '[' || c == '{'; };
  return static_cast<std::uint64_t>(std::ranges::count_if(quoted, starts_value));
}

}  // namespace

Census take_census(std::string_view value) {
  using Kind = json::Lexer::Kind;
  Census census;
  std::string_view name;
  std::size_t arguments_depth = 0;  // A tool's arguments are all text, whatever their names.
  for (json::Lexer lexer(value); lexer.next();) {
    const std::string_view text = lexer.text();
    if (lexer.kind() == Kind::close) {
      if (lexer.depth() < arguments_depth) arguments_depth = 0;
      name = {};
      continue;
    }
    if (json::is_number(text) && arguments_depth == 0) {
      ++census.numbers;
      continue;
    }
    ++census.values;
    if (lexer.depth() == 1 && json::is_array(value)) ++census.items;
    if (lexer.kind() == Kind::open && arguments_depth == 0 && may_name_arguments(name))
      arguments_depth = lexer.depth() + 1;
    if (!json::is_string(text)) continue;

    if (lexer.kind() == Kind::name) {
      name = text;
    } else if (arguments_depth == 0 && names_media(name)) {
      census.media += text.size();
      continue;
    } else if (may_name_arguments(name)) {
      census.quoted_values += count_quoted_values(text);
    }
    const std::uint64_t size = decoded_size(text);
    census.text += size;
    census.longest = std::max(census.longest, size);
  }
  return census;
}

}  // namespace oomless::engine::llama_cpp
