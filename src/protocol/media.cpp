#include "protocol/media.h"

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::protocol {
namespace {

std::optional<std::string> text_if_string(std::string_view value) {
  return json::is_string(value) ? std::optional(json::to_text(value)) : std::nullopt;
}

}  // namespace

bool is_media_type(std::string_view type) {
  return contains(type, "image") || contains(type, "audio") || contains(type, "video") ||
         contains(type, "file") || type == "document";
}

std::optional<std::string> inline_media(std::string_view part) {
  if (!json::is_object(part)) return text_if_string(part);
  const std::string type = json::to_text(json::member(part, "type"));
  if (type == "input_audio") return text_if_string(json::member(json::member(part, type), "data"));
  std::string_view url;
  if (type == "image") {
    const std::string_view source = json::member(part, "source");
    if (json::to_text(json::member(source, "type")) == "base64")
      return text_if_string(json::member(source, "data"));
    url = json::member(source, "url");
  } else if (is_one_of(type, {"image_url", "input_image"})) {
    url = json::member(part, "image_url");
    if (json::is_object(url)) url = json::member(url, "url");
  }
  std::string text = json::to_text(url);
  const std::size_t comma = text.find(',');
  if (!text.starts_with("data:") || comma == std::string::npos) return std::nullopt;
  text.erase(0, comma + 1);
  return text;
}

}  // namespace oomless::protocol
