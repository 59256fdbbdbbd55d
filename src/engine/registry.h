#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "engine/engine.h"

namespace oomless::engine {

/// In the order in which they are listed and asked. The generic one is the last.
[[nodiscard]] std::span<const Engine* const> all_engines();

/// Any server that speaks the OpenAI API, and of which nothing else is known.
[[nodiscard]] const Engine& generic_engine();

/// The engine whose program `word` names, with any folder in front, or null.
[[nodiscard]] const Engine* engine_of_program(std::string_view word);

/// For help and messages: `field` of each engine that has one, and for which `keep` holds.
[[nodiscard]] std::vector<std::string> list_engines(
    std::string_view Traits::*field, const std::function<bool(const Engine&)>& keep = {});

/// The same for the engines that have a trait.
[[nodiscard]] std::vector<std::string> list_engines(std::string_view Traits::*field,
                                                    bool Traits::*trait);

/// For `list_engines`: every engine but the generic one.
[[nodiscard]] bool is_specific(const Engine& engine);

/// By any of its names, in any case.
[[nodiscard]] Result<const Engine*> find_engine(std::string_view name);

}  // namespace oomless::engine
