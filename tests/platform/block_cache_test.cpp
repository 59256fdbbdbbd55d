#include "platform/net/block_cache.h"

#include <cstdlib>

#include <gtest/gtest.h>

namespace oomless::net {
namespace {

TEST(BlockCache, ABlockServesOnlySizesThatItHolds) {
  for (std::size_t size = 8; size < 200; ++size) {
    BlockCache cache;
    cache.give(std::malloc(size), size);
    for (std::size_t larger = size + 1; larger < 300; ++larger)
      ASSERT_EQ(cache.take(larger), nullptr);
  }
}

TEST(BlockCache, ARoundedBlockIsUsedAgainForItsOwnSize) {
  for (std::size_t size = 0; size < 4000; ++size) {
    ASSERT_GE(BlockCache::rounded(size), size);
    BlockCache cache;
    void* const block = std::malloc(BlockCache::rounded(size));
    cache.give(block, BlockCache::rounded(size));
    const bool is_kept = cache.take(size) == block;
    if (is_kept) std::free(block);
    ASSERT_TRUE(is_kept);
  }
}

TEST(BlockCache, KeepsAboutAMebibyte) {
  constexpr std::size_t size = BlockCache::rounded(1000);
  BlockCache cache;
  for (int i = 0; i < 10'000; ++i) cache.give(std::malloc(size), size);
  std::size_t kept = 0;
  for (void* block = cache.take(size); block != nullptr; block = cache.take(size), kept += size)
    std::free(block);
  EXPECT_LE(kept, (std::size_t{1} << 20U) + size);
}

}  // namespace
}  // namespace oomless::net
