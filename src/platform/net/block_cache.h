#pragma once

#include <array>
#include <cstddef>

namespace oomless::net {

/// While one exists, the small blocks that its thread deletes are kept for the thread's next `new`.
///
/// A request takes about 45 blocks, coroutine frames included, and the loop runs requests in
/// batches. glibc's own cache holds 7 blocks of a size, so a batch would miss it nearly every time.
/// Under ASan nothing is kept, since a block used again would hide a use after its end.
class BlockCache {
 public:
  BlockCache();
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache();

  /// Null where no block of at least `size` bytes is kept.
  [[nodiscard]] void* take(std::size_t size);

  /// Keeps or frees `block`, which is from `malloc` and has room for `usable_size` bytes.
  void give(void* block, std::size_t usable_size);

  /// What to ask `malloc` for, so that the block can serve every size of its class.
  [[nodiscard]] static constexpr std::size_t rounded(std::size_t size) {
    return size > largest_block ? size : class_for(size) * step + smallest_block;
  }

 private:
  // The sizes that glibc's blocks have.
  static constexpr std::size_t smallest_block = 8;
  static constexpr std::size_t step = 16;
  static constexpr std::size_t classes = 256;
  static constexpr std::size_t largest_block = (classes - 1) * step + smallest_block;

  /// Beyond this the cache is emptied, so that sizes that are no longer in use do not fill it.
  static constexpr std::size_t max_bytes = std::size_t{1} << 20U;

  struct Block {
    Block* next;
  };

  [[nodiscard]] static constexpr std::size_t class_for(std::size_t size) {
    return (size + step - 1 - smallest_block) / step;
  }
  void clear();

  BlockCache* outer_;
  std::array<Block*, classes> free_lists_{};
  std::size_t bytes_ = 0;
};

}  // namespace oomless::net
