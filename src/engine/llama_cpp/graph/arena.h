#pragma once

#include <vector>

#include "base/units.h"

namespace oomless::engine::llama_cpp {

/// The offsets that ggml's allocator gives: the smallest hole that fits, or else the end.
class Arena {
 public:
  [[nodiscard]] static Bytes aligned(Bytes size) { return round_up(size, 32); }

  Bytes allocate(Bytes size);
  void release(Bytes offset, Bytes size);

  /// The furthest that the end has been.
  [[nodiscard]] Bytes peak() const { return peak_; }

 private:
  struct Hole {
    Bytes offset;
    Bytes size;
  };

  std::vector<Hole> holes_;  ///< In order, and never touching each other or the end.
  Bytes end_;
  Bytes peak_;
};

}  // namespace oomless::engine::llama_cpp
