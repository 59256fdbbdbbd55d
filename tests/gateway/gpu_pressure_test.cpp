#include "gateway/supervisor/gpu_pressure.h"

#include <gtest/gtest.h>

namespace oomless::gateway {
namespace {

/// Of a card of 24,000 MiB.
bool is_short_at(GpuPressure& pressure, int second, std::uint64_t used_mib) {
  return pressure.update(mebibytes(used_mib), mebibytes(24'000),
                         Instant() + std::chrono::seconds(second));
}

TEST(GpuPressure, ASteadyLevelIsNeverShortHoweverHigh) {
  for (const std::uint64_t level : {23'280U, 23'950U}) {
    GpuPressure pressure;
    for (int second = 0; second < 600; ++second)
      ASSERT_FALSE(is_short_at(pressure, second, level + (second % 3 == 0 ? 0U : 40U)));
  }
}

TEST(GpuPressure, GrowthThatLeavesRoomIsNotShort) {
  GpuPressure pressure;
  EXPECT_FALSE(is_short_at(pressure, 0, 5'000));
  EXPECT_FALSE(is_short_at(pressure, 1, 22'900));
  pressure.settle(mebibytes(23'280), Instant());
  EXPECT_FALSE(is_short_at(pressure, 1, 23'500));
}

TEST(GpuPressure, GrowthIntoTheLastRoomIsShortUntilItIsGivenBack) {
  GpuPressure pressure;
  EXPECT_FALSE(is_short_at(pressure, 0, 23'280));
  EXPECT_TRUE(is_short_at(pressure, 1, 23'700));
  EXPECT_FALSE(is_short_at(pressure, 2, 23'300));
}

TEST(GpuPressure, ALevelBecomesNormalOnceItHasStoppedGrowing) {
  GpuPressure pressure;
  EXPECT_FALSE(is_short_at(pressure, 0, 21'600));
  EXPECT_TRUE(is_short_at(pressure, 1, 23'200));
  EXPECT_TRUE(is_short_at(pressure, 5, 23'400));
  EXPECT_TRUE(is_short_at(pressure, 9, 23'400));
  EXPECT_FALSE(is_short_at(pressure, 10, 23'400));
  EXPECT_FALSE(is_short_at(pressure, 11, 23'400));
}

}  // namespace
}  // namespace oomless::gateway
