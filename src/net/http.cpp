#include "net/http.h"

#include <algorithm>
#include <ostream>  // Boost 1.81 uses it without including it.

#include <boost/beast/http/status.hpp>
#include <fmt/core.h>

#include "base/text.h"

namespace oomless::net {
namespace {

std::string with_headers(std::string text, const Headers& headers) {
  for (const Header& header : headers) {
    text.append(header.name).append(": ").append(header.value).append("\r\n");
  }
  return text.append("\r\n");
}

}  // namespace

std::string_view Head::header(std::string_view name) const {
  const auto found = std::ranges::find_if(
      headers, [&](const Header& header) { return equal_ignoring_case(header.name, name); });
  return found == headers.end() ? std::string_view() : found->value;
}

std::string_view Head::path() const { return std::string_view(target).substr(0, target.find('?')); }

Headers end_to_end_headers(const Head& head) {
  const std::vector<std::string_view> listed = split(head.header("Connection"), ',');
  Headers kept;
  for (const Header& header : head.headers) {
    const std::string name = lower(header.name);
    const bool of_this_hop =
        is_one_of(name, {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization",
                         "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
                         "content-length", "expect", "host"}) ||
        std::ranges::any_of(listed,
                            [&](auto item) { return equal_ignoring_case(trim(item), name); });
    if (!of_this_hop) kept.push_back(header);
  }
  return kept;
}

std::string format_request(std::string_view method, std::string_view target,
                           const Headers& headers) {
  return with_headers(fmt::format("{} {} HTTP/1.1\r\n", method, target), headers);
}

std::string format_response(int status, const Headers& headers) {
  namespace http = boost::beast::http;
  const auto reason = http::obsolete_reason(http::int_to_status(static_cast<unsigned>(status)));
  const std::string_view words(reason.data(), reason.size());
  return with_headers(fmt::format("HTTP/1.1 {} {}\r\n", status, words), headers);
}

}  // namespace oomless::net
