#include "launch/kubernetes/quantity.h"

#include "support.h"

namespace oomless::launch::kube {
namespace {

TEST(Quantity, FollowsKubernetesRules) {
  const std::vector<std::pair<std::string, std::uint64_t>> cases{
      {"16Gi", 17'179'869'184},
      {"1.5G", 1'500'000'000},
      {"1.5Gi", 1'610'612'736},
      {"1e9", 1'000'000'000},
      {"12E+2", 1200},
      {"1E", 1'000'000'000'000'000'000},
      {"500m", 1},
      {"128m", 1},
      {"1001m", 2},
      {"1288490188800m", 1'288'490'189},
      {"0.1Ki", 103},
      {".5k", 500},
      {"+7.", 7},
      {"0", 0},
      {"1e-9", 1},
      {"9007199254740993", 9'007'199'254'740'993}};
  for (const auto& [text, value] : cases) EXPECT_EQ(parse_quantity(text), value) << text;
}

TEST(Quantity, RefusesWhatTheApiServerDoes) {
  for (const char* text : {"", "16GB", "16 Gi", "16gi", "1K", "-1Gi", "1.2.3", "Gi", "1e", "1_"}) {
    EXPECT_TRUE(fails_with(parse_quantity(text), "not a Kubernetes quantity")) << text;
  }
  EXPECT_TRUE(fails_with(parse_quantity("8Ei"), "too large"));
  EXPECT_TRUE(fails_with(parse_quantity("1e30000"), "too large"));
}

TEST(Quantity, IsWrittenWithoutLosingAByte) {
  EXPECT_EQ(format_quantity(gibibytes(2)), "2Gi");
  EXPECT_EQ(format_quantity(gibibytes(2) + Bytes{1}), "2049Mi");
}

}  // namespace
}  // namespace oomless::launch::kube
