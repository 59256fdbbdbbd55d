#include "diagnose/flight_record/flight_record.h"
#include "diagnose/rules/rules.h"
#include "support.h"

namespace oomless::diagnose {
namespace {

/// A reading a minute for 100 minutes, of which the first five load the model.
MemoryHistory::Shape shape_of(const std::function<std::uint64_t(std::uint64_t)>& mebibytes_at) {
  std::vector<MemorySample> points;
  for (std::uint64_t minute = 0; minute < 100; ++minute)
    points.push_back(
        {60.0 * double(minute), mebibytes(minute < 5 ? minute * 800 : mebibytes_at(minute))});
  return classify_history(points).value().shape;
}

TEST(MemoryHistory, TellsGrowthFromASpikeAndFromNeither) {
  using enum MemoryHistory::Shape;
  Random rng(3);
  EXPECT_EQ(shape_of([&](auto minute) { return 4000 + 30 * minute + rng.between(0, 400); }),
            growth);
  EXPECT_EQ(shape_of([&](auto minute) { return minute == 99 ? 8000 : 4000 + rng.between(0, 400); }),
            spike);
  EXPECT_EQ(shape_of([&](auto /*minute*/) { return 4000 + rng.between(0, 30); }), level);
  // It was killed in minute 80, and started again.
  EXPECT_EQ(shape_of([](auto minute) { return minute < 80 ? 4000 + 50 * minute : 1000; }), growth);
}

TEST(FlightRecord, OfAWeekHasTheSizeOfAnyOtherAndShowsItsGrowth) {
  std::string file;
  FlightRecord record({"llama.cpp", 0, gibibytes(8), true},
                      [&](std::size_t at, std::string_view text) {
                        EXPECT_TRUE(at == 0 || at / 4096 == (at + text.size() - 1) / 4096);
                        file.replace(at, text.size(), text);
                      });
  const std::size_t size = file.size();
  record.note_ready(1, {8192}, {8192}, 4);
  const std::size_t long_one = record.note_request({1, {9000}, Tokens{4000}, {4096}}).value();
  constexpr std::uint64_t samples = 5000;
  for (std::uint64_t i = 0; i < samples; ++i) {
    const double time = 121.0 * double(i);
    record.note_sample({time, gibibytes(2) + gibibytes(6) / samples * i});
    const std::size_t place =
        record.note_request({time, Bytes::max(), Tokens::max(), Tokens::max()}).value();
    EXPECT_NE(place, long_one);
    record.note_request_over(place, time, false);
  }
  EXPECT_EQ(file.size(), size);

  Incident incident;
  ASSERT_TRUE(incident.read("record", file));
  EXPECT_EQ(judge(incident).front().code(), "host_ram/serving/host_growth");
  EXPECT_GT(incident.history.value().seconds, 5 * 86400);
  EXPECT_TRUE(contains(incident.notes.at(0), "One request was in flight, with 4,096"));
}

}  // namespace
}  // namespace oomless::diagnose
