#include "engine/llama_cpp/graph/arena.h"

#include <algorithm>

namespace oomless::engine::llama_cpp {

Bytes Arena::allocate(Bytes size) {
  size = aligned(size);
  auto best = holes_.end();
  for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
    if (hole->size >= size && (best == holes_.end() || hole->size <= best->size)) best = hole;
  }
  if (best == holes_.end()) {
    const Bytes offset = end_;
    end_ += size;
    peak_ = std::max(peak_, end_);
    return offset;
  }
  const Bytes offset = best->offset;
  *best = {offset + size, best->size - size};
  if (best->size == Bytes{}) holes_.erase(best);
  return offset;
}

void Arena::release(Bytes offset, Bytes size) {
  if (size == Bytes{}) return;
  auto hole = std::ranges::upper_bound(holes_, offset, {}, &Hole::offset);
  hole = holes_.insert(hole, {offset, aligned(size)});
  const auto merge_with_next = [&](auto first) {
    const auto second = first + 1;
    if (second == holes_.end() || first->offset + first->size != second->offset) return;
    first->size += second->size;
    holes_.erase(second);
  };
  merge_with_next(hole);
  if (hole != holes_.begin()) merge_with_next(hole - 1);
  if (holes_.back().offset + holes_.back().size == end_) {
    end_ = holes_.back().offset;
    holes_.pop_back();
  }
}

}  // namespace oomless::engine::llama_cpp
