#include "base/encoding.h"

#include <cstring>

#include <boost/locale/encoding_utf.hpp>

#include "base/text.h"

namespace oomless {

using boost::locale::conv::utf_to_utf;
namespace utf = boost::locale::utf;

std::optional<std::endian> utf16_order(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return std::endian::little;
  return bytes.starts_with("\xFE\xFF") ? std::optional(std::endian::big) : std::nullopt;
}

std::string Utf16Decoder::feed(std::string_view bytes) {
  held_.append(bytes);
  std::u16string units(held_.size() / 2, u'\0');
  std::memcpy(units.data(), held_.data(), units.size() * 2);
  if (order_ != std::endian::native) {
    for (char16_t& unit : units) unit = __builtin_bswap16(unit);
  }
  if (!units.empty() && utf::utf_traits<char16_t>::is_first_surrogate(units.back()))
    units.pop_back();
  held_.erase(0, units.size() * 2);
  return utf_to_utf<char>(units);
}

std::string as_utf8(std::string bytes) {
  if (const auto order = utf16_order(bytes)) bytes = Utf16Decoder(*order).feed(bytes);
  if (bytes.starts_with(byte_order_mark)) bytes.erase(0, byte_order_mark.size());
  return bytes;
}

std::string utf8_of(char32_t character) { return utf_to_utf<char>(&character, &character + 1); }

std::optional<char32_t> take_character(std::string_view& text) {
  const char* next = text.begin();
  const utf::code_point character = utf::utf_traits<char>::decode(next, text.end());
  if (character == utf::illegal || character == utf::incomplete) return std::nullopt;
  text = {next, text.end()};
  return character;
}

}  // namespace oomless
