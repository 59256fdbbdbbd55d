#include "engine/llama_cpp/bodies/census.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"
#include "engine/llama_cpp/bodies/image_size.h"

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

/// By a sample of each block, since a word that is shorter than one costs little.
std::uint64_t unbroken_size(std::string_view text) {
  constexpr std::size_t block = 2048;
  constexpr std::size_t sample = 256;
  std::uint64_t size = 0;
  for (std::size_t at = 0; at + block <= text.size(); at += block) {
    const std::string_view start = text.substr(at, sample);
    if (start.find(' ', start.find_first_not_of(' ')) == std::string_view::npos) size += block;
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

void count_image(std::string_view quoted, Census& census) {
  const std::uint64_t pixels = contains(quoted, "\\") ? declared_pixels(json::to_text(quoted))
                                                      : declared_pixels(quoted.substr(1));
  census.images += pixels > 0 ? 1 : 0;
  census.pixels += pixels;
  census.most_pixels = std::max(census.most_pixels, pixels);
}

void count_string(std::string_view quoted, std::string_view name, bool is_argument,
                  Census& census) {
  if (names_media(name) || contains(name, "\\")) count_image(quoted, census);
  if (names_media(name) && !is_argument) {
    census.media += quoted.size();
    return;
  }
  if (may_name_arguments(name)) census.quoted_values += count_quoted_values(quoted);
  const std::uint64_t size = decoded_size(quoted);
  census.text += size;
  census.unbroken += std::min(size, unbroken_size(quoted));
  census.longest = std::max(census.longest, size);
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
    const bool is_name = lexer.kind() == Kind::name;
    if (json::is_string(text)) count_string(text, is_name ? "" : name, arguments_depth > 0, census);
    if (is_name) name = text;
  }
  return census;
}

}  // namespace oomless::engine::llama_cpp
