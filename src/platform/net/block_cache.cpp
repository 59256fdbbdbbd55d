#include "platform/net/block_cache.h"

#include <cstdlib>
#include <new>
#include <utility>

#include <malloc.h>

namespace oomless::net {
namespace {

thread_local BlockCache* thread_cache = nullptr;

}  // namespace

BlockCache::BlockCache() : outer_(std::exchange(thread_cache, this)) {}

BlockCache::~BlockCache() {
  thread_cache = outer_;
  clear();
}

void* BlockCache::take(std::size_t size) {
  if (size > largest_block) return nullptr;
  Block*& first = free_lists_[class_for(size)];
  if (first == nullptr) return nullptr;
  bytes_ -= rounded(size);
  __builtin_prefetch(first->next);  // In a batch, the next request asks for the same size.
  return std::exchange(first, first->next);
}

void BlockCache::give(void* block, std::size_t usable_size) {
  if (usable_size < smallest_block || usable_size > largest_block) return std::free(block);
  if (bytes_ > max_bytes) clear();
  const std::size_t size_class = (usable_size - smallest_block) / step;
  free_lists_[size_class] = new (block) Block{free_lists_[size_class]};
  bytes_ += size_class * step + smallest_block;
}

void BlockCache::clear() {
  for (Block*& first : free_lists_) {
    while (first != nullptr) std::free(std::exchange(first, first->next));
  }
  bytes_ = 0;
}

}  // namespace oomless::net

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define OOMLESS_HAS_ASAN
#endif
#endif
#if !defined(OOMLESS_HAS_ASAN) && !defined(__SANITIZE_ADDRESS__)

// The forms for arrays and for `nothrow` call these. Where g++ inlines them, it takes `free` for a
// mismatch with `new`.

[[gnu::noinline]] void* operator new(std::size_t size) {
  using oomless::net::thread_cache;
  void* block = thread_cache != nullptr ? thread_cache->take(size) : nullptr;
  if (block == nullptr) block = std::malloc(oomless::net::BlockCache::rounded(size));
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

[[gnu::noinline]] void operator delete(void* block) noexcept {
  using oomless::net::thread_cache;
  if (thread_cache == nullptr || block == nullptr) return std::free(block);
  thread_cache->give(block, malloc_usable_size(block));
}

[[gnu::noinline]] void operator delete(void* block, std::size_t size) noexcept {
  using oomless::net::thread_cache;
  if (thread_cache == nullptr || block == nullptr) return std::free(block);
  thread_cache->give(block, oomless::net::BlockCache::rounded(size));
}

#endif
