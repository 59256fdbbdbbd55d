#include "platform/net/http_parser.h"

#include <algorithm>
#include <limits>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/version.hpp>

#include "base/text.h"

namespace oomless::net {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

template <bool is_request>
class BeastParser final : public HttpParser, http::basic_parser<is_request> {
 public:
  explicit BeastParser(bool has_no_body) {
    this->header_limit(max_head_bytes);
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
    this->skip(has_no_body);
  }

  Io<std::size_t> feed(std::string_view input, std::string& body) override {
    if (input.empty() || this->is_done()) return 0;
    body_ = &body;
    this->eager(this->is_header_done());
    error_code error;
    const std::size_t used = this->put(boost::asio::buffer(input.data(), input.size()), error);
    if (error == http::error::need_more) {
      if (input.size() - used > max_head_bytes) return fault(Fault::too_large);
    } else if (error) {
      return fault(error == http::error::header_limit ? Fault::too_large : Fault::malformed);
    }
    return used;
  }

  Io<> pass_over(std::string_view content) override {
    body_ = nullptr;
    this->eager(true);
    error_code error;
    const std::size_t used = this->put(boost::asio::buffer(content.data(), content.size()), error);
    if (error || used != content.size()) return fault(Fault::malformed);
    return {};
  }

  Io<> end_of_input() override {
    if (!this->got_some()) return fault(Fault::closed);
    error_code error;
    this->put_eof(error);
    if (error) return fault(Fault::closed);
    return {};
  }

  [[nodiscard]] bool has_begun() const override { return this->got_some(); }
  [[nodiscard]] bool has_head() const override { return this->is_header_done(); }
  [[nodiscard]] bool is_complete() const override { return this->is_done(); }

  Head take_head() override {
    if (const auto length = this->content_length()) head_.content_length = *length;
    head_.keep_alive = this->keep_alive();
    return std::move(head_);
  }

 private:
  void on_request_impl(http::verb /*verb*/, Text method, Text target, int version,
                       error_code& /*error*/) override {
    head_.method.assign(method.data(), method.size());
    head_.target.assign(target.data(), target.size());
    head_.http_1_1 = version >= 11;
  }
  void on_response_impl(int status, Text /*reason*/, int version, error_code& /*error*/) override {
    head_.status = status;
    head_.http_1_1 = version >= 11;
  }
  void on_field_impl(http::field /*field*/, Text name, Text value, error_code& /*error*/) override {
    // Before Boost 1.91, trailers arrive here too.
    if (head_is_whole_) return;
    constexpr std::size_t usual_headers = 8;
    if (head_.headers.empty()) head_.headers.reserve(usual_headers);
    Header& header = head_.headers.emplace_back();
    header.name.append(name.data(), name.size());
    header.value.append(value.data(), value.size());
  }
#if BOOST_VERSION >= 109100
  void on_trailer_field_impl(http::field, Text, Text, error_code&) override {}
#endif
  void on_header_impl(error_code& error) override {
    head_is_whole_ = true;
    // Beast would ignore any other coding, or read such a body as the next request.
    const bool is_coded = std::ranges::any_of(head_.headers, [](const Header& header) {
      return equal_ignoring_case(header.name, "Transfer-Encoding") &&
             !equal_ignoring_case(header.value, "chunked");
    });
    if (is_request && is_coded) error = http::error::bad_transfer_encoding;
  }
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  std::size_t on_body_impl(Text bytes, error_code& /*error*/) override {
    if (body_ != nullptr) body_->append(bytes.data(), bytes.size());
    return bytes.size();
  }
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/,
                            error_code& /*error*/) override {}
  std::size_t on_chunk_body_impl(std::uint64_t /*remaining*/, Text bytes,
                                 error_code& error) override {
    return on_body_impl(bytes, error);
  }
  void on_finish_impl(error_code& /*error*/) override {}

  Head head_;
  bool head_is_whole_ = false;
  std::string* body_ = nullptr;
};

}  // namespace

std::unique_ptr<HttpParser> HttpParser::make(MessageKind kind) {
  if (kind == MessageKind::request) return std::make_unique<BeastParser<true>>(false);
  return std::make_unique<BeastParser<false>>(kind == MessageKind::response_to_head);
}

}  // namespace oomless::net
