#include "base/encoding.h"

#include "support.h"

namespace oomless {
namespace {

using namespace std::string_literals;

TEST(Encoding, AFileIsReadByItsMark) {
  EXPECT_EQ(as_utf8("\xEF\xBB\xBFx"), "x");
  EXPECT_EQ(as_utf8("\xFF\xFEx\0\xE9\0"s), "xé");
  EXPECT_EQ(as_utf8("\xFE\xFF\0x\xD8\x3D\xDE\x00"s), "x😀");
  EXPECT_EQ(as_utf8("x\xFF"), "x\xFF");
}

TEST(Encoding, Utf16MayBeCutAnywhere) {
  Utf16Decoder decoder(std::endian::little);
  std::string text;
  for (const char& byte : "x\0\x3D\xD8\x00\xDEy\0"s) text += decoder.feed({&byte, 1});
  EXPECT_EQ(text, "x😀y");
}

TEST(Encoding, BrokenUtf8IsNoCharacter) {
  for (std::string_view text : {"\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82", "\x80"})
    EXPECT_EQ(take_character(text), std::nullopt) << printable(text);
  EXPECT_EQ(printable("\xC2\x85\xE2\x82\xAC\xE2x"), "\\xc2\\x85€\\xe2x");
  EXPECT_EQ(utf8_of(U'€'), "€");
}

}  // namespace
}  // namespace oomless
