#include "engine/llama_cpp/bodies/image_size.h"

#include <algorithm>
#include <cstdlib>

namespace oomless::engine::llama_cpp {
namespace {

/// No decoder takes more, and sums of it do not overflow.
constexpr std::uint64_t most_pixels = std::uint64_t{1} << 32U;

/// Reads a file at any offset, without decoding the rest. Beyond its end there are zeros.
class Base64File {
 public:
  explicit Base64File(std::string_view text) : text_(text) {}

  [[nodiscard]] std::size_t size() const { return text_.size() / 4 * 3; }

  [[nodiscard]] std::uint32_t byte(std::size_t at) const {
    const std::size_t first = at * 8 / 6;
    return (sextet(first) << 6U | sextet(first + 1)) >> (4 - at * 8 % 6) & 0xFFU;
  }

  [[nodiscard]] std::uint32_t big_endian(std::size_t at, std::size_t count) const {
    std::uint32_t number = 0;
    for (std::size_t i = 0; i < count; ++i) number = number << 8U | byte(at + i);
    return number;
  }

  [[nodiscard]] std::uint32_t little_endian(std::size_t at, std::size_t count) const {
    std::uint32_t number = 0;
    for (std::size_t i = count; i > 0; --i) number = number << 8U | byte(at + i - 1);
    return number;
  }

  [[nodiscard]] bool has(std::size_t at, std::string_view bytes) const {
    return std::ranges::all_of(bytes,
                               [&](char c) { return byte(at++) == static_cast<std::uint8_t>(c); });
  }

 private:
  [[nodiscard]] std::uint32_t sextet(std::size_t at) const {
    constexpr std::string_view digits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const std::size_t value = at < text_.size() ? digits.find(text_[at]) : std::string_view::npos;
    return value == std::string_view::npos ? 0 : static_cast<std::uint32_t>(value);
  }

  std::string_view text_;
};

/// The header is the first chunk, but for Apple's own before it.
std::uint64_t png_pixels(const Base64File& file) {
  std::size_t at = 8;
  while (file.has(at + 4, "CgBI")) at += std::size_t{12} + file.big_endian(at, 4);
  const std::uint64_t pixels =
      std::uint64_t{file.big_endian(at + 8, 4)} * file.big_endian(at + 12, 4);
  return std::min(pixels, most_pixels) * (file.byte(at + 16) > 8 ? 2 : 1);
}

std::uint64_t jpeg_pixels(const Base64File& file) {
  for (std::size_t at = 2; at < file.size();) {
    const std::uint32_t marker = file.big_endian(at, 2);
    const bool starts_frame = marker >= 0xFFC0 && marker <= 0xFFC2;
    if (starts_frame) return std::uint64_t{file.big_endian(at + 5, 2)} * file.big_endian(at + 7, 2);
    const bool has_length = marker > 0xFFC2 && marker < 0xFFFF && marker != 0xFFD8;
    at += has_length ? 2 + file.big_endian(at + 2, 2) : 1;
  }
  return 0;
}

std::uint64_t bmp_pixels(const Base64File& file) {
  if (file.little_endian(14, 4) == 12)
    return std::uint64_t{file.little_endian(18, 2)} * file.little_endian(20, 2);
  const std::int64_t height = static_cast<std::int32_t>(file.little_endian(22, 4));
  return std::min(file.little_endian(18, 4) * static_cast<std::uint64_t>(std::abs(height)),
                  most_pixels);
}

}  // namespace

std::uint64_t declared_pixels(std::string_view base64) {
  if (base64.starts_with("data:")) base64.remove_prefix(base64.find(',') + 1);
  const Base64File file(base64);
  if (file.has(0, "\x89PNG")) return png_pixels(file);
  if (file.has(0, "\xFF\xD8") || file.has(0, "\xFF\xFF")) return jpeg_pixels(file);
  if (file.has(0, "GIF8"))
    return std::uint64_t{file.little_endian(6, 2)} * file.little_endian(8, 2);
  return file.has(0, "BM") ? bmp_pixels(file) : 0;
}

}  // namespace oomless::engine::llama_cpp
