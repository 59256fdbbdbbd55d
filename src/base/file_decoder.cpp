#include "base/file_decoder.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#define ZLIB_CONST
#include <zlib.h>

#include "base/quantity.h"

namespace oomless {
namespace {

constexpr std::size_t sniffed_bytes = 16;

/// One line over and over packs to about a 400th, and deflate's own limit is a 1,032nd.
constexpr std::uint64_t max_packing = 800;
constexpr Bytes unpacked_regardless = mebibytes(64);

Result<> refuse_binary(std::string_view start) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kinds{{
      {"GGUF\x03", "a model, not a log: use `oomless plan` for it"},
      {"\177ELF", "a program or a core dump, not a log"},
      {"\x89PNG", "a picture: paste the text that it shows"},
      {"\xFF\xD8\xFF", "a picture: paste the text that it shows"},
      {"%PDF-", "a PDF: paste the text that it shows"},
      {"PK\x03\x04", "a zip archive: pipe it in through `unzip -p`"},
      {"\x28\xB5\x2F\xFD", "packed with zstd: pipe it in through `zstdcat`"},
      {"\3757zXZ", "packed with xz: pipe it in through `xzcat`"},
      {"BZh91AY", "packed with bzip2: pipe it in through `bzcat`"},
      {"LPKSHHRH", "a binary journal: pipe it in through `journalctl --file`"},
  }};
  for (const auto& [magic, kind] : kinds) {
    if (start.starts_with(magic)) return fail("it is {}", kind);
  }
  return {};
}

/// A file that was cut off at its start has lost its mark, but every other byte is still zero.
std::optional<std::endian> guess_utf16_order(std::string_view start) {
  if (const std::optional<std::endian> marked = utf16_order(start)) return marked;
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < start.size(); ++i) zeros.at(i % 2) += start[i] == '\0' ? 1 : 0;
  if (std::ranges::min(zeros) > 0 || std::ranges::max(zeros) <= start.size() / 4)
    return std::nullopt;
  return zeros[0] == 0 ? std::endian::little : std::endian::big;
}

}  // namespace

/// zlib's `gzread` would be shorter, but it drops the text before a damaged block and any member
/// after padding, and it cannot tell how far a pipe has expanded.
class FileDecoder::Inflater {
 public:
  Inflater() { require(inflateInit2(&stream_, 16 + MAX_WBITS) == Z_OK, "zlib starts"); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  /// Takes what it can from `bytes`. The piece is empty once it needs more, or has met damage.
  std::string_view next(std::string_view& bytes) {
    while (status_ != Z_DATA_ERROR) {
      if (status_ == Z_STREAM_END) {  // Another archive may follow, as after `cat`, or padding.
        bytes.remove_prefix(std::min(bytes.find_first_not_of('\0'), bytes.size()));
        if (bytes.empty()) break;
        inflateReset(&stream_);
      }
      stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
      stream_.avail_in = static_cast<uInt>(bytes.size());
      stream_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
      stream_.avail_out = static_cast<uInt>(buffer_.size());
      status_ = inflate(&stream_, Z_NO_FLUSH);
      if (status_ != Z_OK && status_ != Z_STREAM_END && status_ != Z_BUF_ERROR)
        status_ = Z_DATA_ERROR;
      bytes.remove_prefix(bytes.size() - stream_.avail_in);
      const std::size_t made = buffer_.size() - stream_.avail_out;
      if (made > 0 || bytes.empty()) return {buffer_.data(), made};
    }
    return {};
  }

  [[nodiscard]] std::optional<std::string> fault() const {
    if (status_ == Z_STREAM_END) return std::nullopt;
    return status_ == Z_DATA_ERROR ? "its gzip data is damaged" : "its gzip data is cut short";
  }

 private:
  z_stream stream_{};
  int status_ = Z_OK;
  std::vector<char> buffer_ = std::vector<char>(std::size_t{1} << 17U);
};

FileDecoder::FileDecoder(std::function<void(std::string_view)> take) : take_(std::move(take)) {}
FileDecoder::~FileDecoder() = default;

Result<> FileDecoder::feed(std::string_view bytes) { return unpack(bytes, /*is_last=*/false); }

Result<std::optional<std::string>> FileDecoder::finish() {
  TRY(unpack("", /*is_last=*/true));
  TRY(transcode("", /*is_last=*/true));
  std::optional<std::string> fault = inflater_ ? inflater_->fault() : std::nullopt;
  if (fault && unpacked_ == Bytes{}) return fail("{}", *fault);
  return fault;
}

Result<> FileDecoder::unpack(std::string_view bytes, bool is_last) {
  read_ += Bytes{bytes.size()};
  if (!is_packed_) {
    bytes = packed_.append(bytes);
    if (bytes.size() < sniffed_bytes && !is_last) return {};
    is_packed_ = bytes.starts_with("\x1F\x8B");
    if (*is_packed_) inflater_ = std::make_unique<Inflater>();
  }
  if (!inflater_) return transcode(bytes, /*is_last=*/false);
  for (std::string_view piece; !(piece = inflater_->next(bytes)).empty();) {
    TRY(transcode(piece, /*is_last=*/false));
    if (unpacked_ > unpacked_regardless && unpacked_ > read_ * max_packing)
      return fail("it unpacks to over {} times its size, which no log does", max_packing);
  }
  return {};
}

Result<> FileDecoder::transcode(std::string_view bytes, bool is_last) {
  unpacked_ += Bytes{bytes.size()};
  if (unpacked_ > max_log) return fail("it is larger than the limit of {}", format_size(max_log));
  const std::size_t newline = bytes.rfind('\n');
  line_ = newline == std::string_view::npos ? line_ + Bytes{bytes.size()}
                                            : Bytes{bytes.size() - newline - 1};
  if (line_ > max_log_line) {
    return fail("a line is longer than the limit of {}{}", format_size(max_log_line),
                bytes.ends_with('\0')
                    ? ". If a rotation left zeros in it, pipe it in through `tr -d '\\0'`"
                    : "");
  }
  if (!knows_encoding_) {
    bytes = text_start_.append(bytes);
    if (bytes.size() < sniffed_bytes && !is_last) return {};
    TRY(refuse_binary(bytes));
    knows_encoding_ = true;
    if (const auto order = guess_utf16_order(bytes.substr(0, sniffed_bytes)))
      utf16_.emplace(*order);
  }
  if (utf16_) {
    take_(utf16_->feed(bytes));
  } else {
    take_(bytes);
  }
  return {};
}

}  // namespace oomless
