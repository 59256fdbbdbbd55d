#include "engine/llama_cpp/graph/graph.h"

#include <map>

#include "engine/llama_cpp/graph/arena.h"
#include "support.h"

namespace oomless::engine::llama_cpp {
namespace {

constexpr Bytes unit{32};

TEST(Arena, TakesTheSmallestHoleThatFits) {
  Arena arena;
  for (const std::uint64_t size : {4U, 1U, 2U, 1U}) arena.allocate(unit * size);
  arena.release({}, unit * 4);
  arena.release(unit * 5, unit * 2);
  EXPECT_EQ(arena.allocate(unit * 2), unit * 5);
  EXPECT_EQ(arena.allocate(unit * 5), unit * 8);
  EXPECT_EQ(arena.peak(), unit * 13);
}

TEST(Arena, NeverOverlapsAndGivesEverythingBack) {
  Random rng(1);
  Arena arena;
  std::map<Bytes, Bytes> live;
  for (int step = 0; step < 3000 || !live.empty(); ++step) {
    if (step < 3000 && (live.empty() || rng.one_in(2))) {
      const Bytes size = unit * rng.between(1, 9);
      const auto [block, is_new] = live.emplace(arena.allocate(size), size);
      ASSERT_TRUE(is_new);
      ASSERT_TRUE(std::next(block) == live.end() || block->first + size <= std::next(block)->first);
      ASSERT_TRUE(block == live.begin() ||
                  std::prev(block)->first + std::prev(block)->second <= block->first);
    } else {
      const auto block =
          std::next(live.begin(), static_cast<long>(rng.between(0, live.size() - 1)));
      arena.release(block->first, block->second);
      live.erase(block);
    }
  }
  EXPECT_EQ(arena.allocate(arena.peak()), Bytes{});
}

TEST(Graph, MemoryIsTakenOverExceptThroughAView) {
  for (const bool through_view : {false, true}) {
    Graph graph(0, 2);
    const Graph::Node x = graph.operation(unit, {});
    graph.expand(graph.in_place({through_view ? graph.viewed(x) : x}));
    EXPECT_EQ(std::move(graph).reserve(false).front(), unit * (through_view ? 2 : 1));
  }
}

TEST(Graph, AGpuHoldsCopiesOfWhatItFetches) {
  constexpr Device gpu = 0;
  constexpr Device host = 1;
  Graph graph(host, 3);
  const Graph::Node x = graph.input(unit);
  graph.expand(graph.operation(unit * 2, {graph.weight(unit * 100, host, gpu), x}));
  EXPECT_EQ(std::move(graph).reserve(false), (std::vector{unit * 103, unit}));
}

}  // namespace
}  // namespace oomless::engine::llama_cpp
