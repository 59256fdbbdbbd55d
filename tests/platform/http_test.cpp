#include "platform/net/address.h"
#include "platform/net/http_parser.h"
#include "support.h"

namespace oomless::net {
namespace {

/// The body of a request that arrives `piece` bytes at a time.
Io<std::string> parse(std::string_view bytes, std::size_t piece) {
  const auto parser = HttpParser::make(MessageKind::request);
  std::string pending;
  std::string body;
  while (!parser->is_complete()) {
    const std::size_t used = TRY(parser->feed(pending, body));
    pending.erase(0, used);
    if (used > 0 || parser->is_complete()) continue;
    if (bytes.empty()) return fault(Fault::closed);
    pending += bytes.substr(0, piece);
    bytes.remove_prefix(std::min(piece, bytes.size()));
  }
  return body;
}

TEST(HttpParser, ABodyIsTheSameInPiecesOfAnySize) {
  constexpr std::string_view request =
      "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3;x=y\r\nabc\r\n2\r\nde\r\n0\r\nA: "
      "b\r\n\r\n";
  for (std::size_t piece = 1; piece <= request.size(); ++piece) {
    EXPECT_EQ(parse(request, piece).value(), "abcde") << piece;
  }
}

TEST(HttpParser, AnEmptyChunkedBodyMayArriveByteByByte) {
  EXPECT_EQ(parse("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 1).value(), "");
}

TEST(HttpParser, AmbiguousFramingIsRefused) {
  for (const char* headers : {"Content-Length: 1\r\nContent-Length: 2", "Content-Length: -1",
                              "Content-Length: 5\r\nTransfer-Encoding: chunked"}) {
    const auto body = parse(fmt::format("POST / HTTP/1.1\r\n{}\r\n\r\n0\r\n\r\n", headers), 999);
    EXPECT_EQ(body, fault(Fault::malformed)) << headers;
  }
}

TEST(Http, HeadersOfOneHopAreNotPassedOn) {
  const Head head{
      .headers = {{"connection", "close, X-Hop"}, {"X-Hop", "1"}, {"Host", "a"}, {"X-End", "2"}}};
  EXPECT_EQ(format_request("GET", "/", end_to_end_headers(head.headers)),
            "GET / HTTP/1.1\r\nX-End: 2\r\n\r\n");
}

TEST(Address, IsReadAsPeopleTypeIt) {
  EXPECT_EQ(parse_address("8080").value().to_string(), "127.0.0.1:8080");
  EXPECT_EQ(parse_address("[::1]:80").value().host, "::1");
  EXPECT_FALSE(parse_address("host:99999"));
  EXPECT_EQ(parse_url("engine:8000/v1/").value().to_string(), "http://engine:8000/v1");
  EXPECT_EQ(parse_url("HTTPS://engine/llm").value().to_string(), "https://engine:443/llm");
  EXPECT_FALSE(parse_url("ftp://engine"));
}

}  // namespace
}  // namespace oomless::net
