#include "base/quantity.h"
#include "support.h"

namespace oomless {
namespace {

using namespace std::chrono_literals;

TEST(Units, ArithmeticSaturates) {
  EXPECT_EQ(Bytes::max() + Bytes{1}, Bytes::max());
  EXPECT_EQ(gibibytes(1) * (std::uint64_t{1} << 40U), Bytes::max());
  EXPECT_EQ(Bytes{1} - Bytes{2}, Bytes{});
  EXPECT_EQ(round_up(Tokens{257}, 256), Tokens{512});
}

TEST(Quantity, SizesAreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_size("24GiB"), gibibytes(24));
  EXPECT_EQ(parse_size("16Gi"), gibibytes(16));
  EXPECT_EQ(parse_size("24 GB"), Bytes{24'000'000'000});
  EXPECT_EQ(parse_size("512M"), Bytes{512'000'000});
  EXPECT_EQ(parse_size("1.5gib"), mebibytes(1536));
  for (const char* bad : {"", "GB", "-1G", "1e400", "nan", "3 parsecs"}) {
    EXPECT_FALSE(parse_size(bad)) << bad;
  }
}

TEST(Quantity, Durations) {
  EXPECT_EQ(parse_duration("500ms"), Duration(500ms));
  EXPECT_EQ(parse_duration("1h30m"), Duration(90min));
  EXPECT_EQ(parse_duration("30"), Duration(30s));
  for (const char* bad : {"", "soon", "-1s", "99999999h"}) EXPECT_FALSE(parse_duration(bad)) << bad;
}

TEST(Quantity, Formats) {
  EXPECT_EQ(format_size(mebibytes(8)), "8.00 MiB");
  EXPECT_EQ(format_size(Bytes{512}), "512 B");
  EXPECT_EQ(format_count(131072), "131,072");
}

TEST(Text, OthersTextStaysText) {
  EXPECT_EQ(printable("a\x1b[31m\n\xff é"), "a\\x1b[31m\\x0a\\xff é");
  const std::vector<std::string> words{"run", "a b", "it's", "$(x)", ""};
  EXPECT_EQ(shell_join(words), R"sh(run 'a b' 'it'\''s' '$(x)' '')sh");
}

}  // namespace
}  // namespace oomless
