#pragma once

// TRANSITIONAL: use protocol::Event, and engine::reply_parser().take_event().

#include "engine/discovery.h"

namespace oomless::engine::openai {

using protocol::Event;

inline std::optional<Event> take_event(std::string_view& stream) {
  return reply_parser().take_event(stream);
}

}  // namespace oomless::engine::openai
