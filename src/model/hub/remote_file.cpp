#include "model/hub/remote_file.h"

#include <algorithm>

namespace oomless::hub {
namespace {

/// The first request learns the file's size, and brings this much of it.
constexpr Bytes first_piece = kibibytes(128);

class RemoteFile final : public ByteSource {
 public:
  RemoteFile(net::Fetcher& fetcher, std::string url, std::string token, ExplainRefusal explain)
      : fetcher_(fetcher),
        url_(std::move(url)),
        token_(std::move(token)),
        explain_(std::move(explain)) {}

  Result<> open() {
    net::Fetcher::Reply reply = TRY(fetch(0, first_piece));
    if (!reply.total_size && reply.body.size() == first_piece.value) {
      return fail("the server does not say how large the file is");
    }
    size_ = reply.total_size.value_or(reply.body.size());
    start_ = std::move(reply.body);
    return {};
  }

  [[nodiscard]] std::uint64_t size() const override { return size_; }

  Result<> read(std::uint64_t offset, std::span<char> out) override {
    if (offset + out.size() <= start_.size()) {
      start_.copy(out.data(), out.size(), offset);
      return {};
    }
    const net::Fetcher::Reply reply = TRY(fetch(offset, Bytes{out.size()}));
    if (reply.body.size() != out.size() || reply.total_size != size_) {
      return fail(
          "the server sent another part of the file than was asked for, or the file changed");
    }
    std::ranges::copy(reply.body, out.begin());
    return {};
  }

 private:
  Result<net::Fetcher::Reply> fetch(std::uint64_t offset, Bytes length) {
    net::Fetcher::Reply reply =
        TRY(at("its server cannot be reached", fetcher_.get({url_, token_, length, offset})));
    if (reply.head.status != 200 && reply.head.status != 206)
      return fail("{}", explain_(reply.head));
    return reply;
  }

  net::Fetcher& fetcher_;
  std::string url_;
  std::string token_;
  ExplainRefusal explain_;
  std::uint64_t size_ = 0;
  std::string start_;
};

}  // namespace

Result<std::unique_ptr<ByteSource>> open_remote(net::Fetcher& fetcher, std::string url,
                                                std::string token, ExplainRefusal explain) {
  auto file =
      std::make_unique<RemoteFile>(fetcher, std::move(url), std::move(token), std::move(explain));
  TRY(file->open());
  return file;
}

}  // namespace oomless::hub
