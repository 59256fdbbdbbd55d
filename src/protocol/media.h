#pragma once

// Images, sounds and files within a request, in any of the APIs.

#include <optional>
#include <string>
#include <string_view>

namespace oomless::protocol {

/// Whether a content part of this `type` is one.
[[nodiscard]] bool is_media_type(std::string_view type);

/// The bytes of one of `Request::media_parts`, in base64. Empty where it only names a URL or a
/// file.
[[nodiscard]] std::optional<std::string> inline_media(std::string_view part);

}  // namespace oomless::protocol
