#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/units.h"
#include "engine/diagnostics.h"

namespace oomless::diagnose {

using engine::FactKind;
using engine::LogSignature;
using engine::RunStage;

// Only these depend on the order of `FactKind`.
[[nodiscard]] constexpr bool is_out_of_memory(FactKind kind) {
  return kind < FactKind::pool_overflow;
}
[[nodiscard]] constexpr bool is_failure(FactKind kind) { return kind < FactKind::long_request; }
[[nodiscard]] constexpr bool is_error_or_warning(FactKind kind) {
  return kind <= FactKind::exception;
}
[[nodiscard]] constexpr bool is_suppressor(FactKind kind) { return kind >= FactKind::harmless; }
[[nodiscard]] constexpr bool is_figure(FactKind kind) {
  return kind > FactKind::hint && !is_suppressor(kind);
}
[[nodiscard]] constexpr bool is_engine_figure(FactKind kind) {
  return kind >= FactKind::gpu_free && kind <= FactKind::prompt_cache;
}

/// Whether a host RAM failure came as a kill, and not as an error in the engine.
[[nodiscard]] constexpr bool is_external_kill(FactKind kind) {
  return kind >= FactKind::cgroup_kill;
}

/// One thing that a line of the input says.
struct Fact {
  FactKind kind = FactKind::harmless;
  RunStage stage = RunStage::unknown;
  const engine::Diagnostics* program = nullptr;  ///< What printed it. Null for the system.
  std::size_t source = 0;                        ///< An index into `Incident::texts`.
  std::size_t begin = 0;                         ///< These two are in the source's body.
  std::size_t end = 0;
  std::uint64_t line = 0;
  std::uint64_t row = 0;  ///< As in `LogText::Line`.

  std::optional<Bytes> size;
  std::optional<Bytes> free;
  std::optional<Bytes> total;
  std::optional<std::uint64_t> count;
  std::optional<std::uint64_t> bound;
  std::optional<double> share;
  std::string name;

  /// Whether `name` is a buffer or a device in host RAM.
  [[nodiscard]] bool names_host_buffer() const {
    return program != nullptr && program->is_host_buffer != nullptr &&
           program->is_host_buffer(name);
  }
};

[[nodiscard]] inline bool reports_progress(const Fact& fact) {
  return fact.stage != RunStage::unknown &&
         (fact.kind == FactKind::progress || is_figure(fact.kind));
}

}  // namespace oomless::diagnose
