#include "protocol/error.h"

#include "base/json_text.h"
#include "base/text.h"

namespace oomless::protocol {

std::string error_message(std::string_view body) {
  const std::string_view object = json::is_object(trim(body)) ? trim(body) : "";
  const std::string_view error = json::member(object, "error");
  for (const std::string_view text :
       {json::member(json::is_object(error) ? error : object, "message"), error,
        json::member(object, "detail")}) {
    if (json::is_string(text)) return json::to_text(text);
  }
  return std::string(body);
}

}  // namespace oomless::protocol
