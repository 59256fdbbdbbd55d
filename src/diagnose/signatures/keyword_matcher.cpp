#include "diagnose/signatures/keyword_matcher.h"

#include <algorithm>

#include "base/error.h"

namespace oomless::diagnose {

// Aho and Corasick's automaton.
KeywordMatcher::KeywordMatcher(std::span<const std::vector<std::string>> keywords) {
  for (std::uint8_t letter = 1; letter <= 26; ++letter)
    columns_.at('a' + letter - 1U) = columns_.at('A' + letter - 1U) = letter;

  struct Node {
    std::array<std::uint16_t, row_size> next{};
    std::uint16_t fallback = 0;
    std::vector<std::uint16_t> endings;
  };
  std::vector<Node> nodes(1);
  const auto add = [&](const std::string& spelling, std::size_t keyword) {
    require(!spelling.empty(), "a signature has a fixed part");
    std::size_t at = 0;
    for (const char letter : spelling) {
      const std::size_t column = columns_.at(static_cast<unsigned char>(letter));
      if (nodes[at].next.at(column) == 0) {
        require(nodes.size() < UINT16_MAX, "the keywords' states can be numbered");
        nodes[at].next.at(column) = static_cast<std::uint16_t>(nodes.size());
        nodes.emplace_back();
      }
      at = nodes[at].next.at(column);
    }
    nodes[at].endings.push_back(static_cast<std::uint16_t>(keyword));
  };
  for (std::size_t keyword = 0; keyword < keywords.size(); ++keyword) {
    for (const std::string& spelling : keywords[keyword]) add(spelling, keyword);
  }

  std::vector<std::uint16_t> order{0};
  for (std::size_t i = 0; i < order.size(); ++i) {
    Node& node = nodes[order[i]];
    const Node& fallback = nodes[node.fallback];
    if (i > 0)
      node.endings.insert(node.endings.end(), fallback.endings.begin(), fallback.endings.end());
    for (std::size_t column = 1; column < row_size; ++column) {
      std::uint16_t& next = node.next.at(column);
      if (next == 0) {
        next = fallback.next.at(column);
        continue;
      }
      nodes[next].fallback = i == 0 ? 0 : fallback.next.at(column);
      order.push_back(next);
    }
    node.next[0] = order[i];
  }

  // By depth, so that the rows that most text stays in lie together.
  const auto ending = std::stable_partition(
      order.begin(), order.end(), [&](std::uint16_t node) { return nodes[node].endings.empty(); });
  first_ending_ = static_cast<State>(ending - order.begin());
  std::vector<std::uint16_t> numbers(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) numbers[order[i]] = static_cast<std::uint16_t>(i);
  next_.reserve(order.size() * row_size);
  for (const std::uint16_t node : order) {
    for (const std::uint16_t next : nodes[node].next) next_.push_back(numbers[next]);
    if (!nodes[node].endings.empty()) endings_.push_back(std::move(nodes[node].endings));
  }
}

}  // namespace oomless::diagnose
