#include "platform/net/http.h"

#include <algorithm>
#include <array>
#include <ostream>  // Boost 1.81 uses it without including it.

#include <boost/beast/http/status.hpp>

#include "base/text.h"

namespace oomless::net {
namespace {

std::string with_headers(std::initializer_list<std::string_view> first_line,
                         const Headers& headers) {
  constexpr std::size_t usual_size = 1000;  // With a short body behind it.
  std::string text;
  text.reserve(usual_size);
  for (const std::string_view part : first_line) text += part;
  for (const Header& header : headers)
    text.append(header.name).append(": ").append(header.value).append("\r\n");
  text += "\r\n";
  return text;
}

}  // namespace

std::string_view Head::header(std::string_view name) const {
  const auto found = std::ranges::find_if(
      headers, [&](const Header& header) { return equal_ignoring_case(header.name, name); });
  return found == headers.end() ? std::string_view() : found->value;
}

std::string_view Head::path() const { return std::string_view(target).substr(0, target.find('?')); }

Headers end_to_end_headers(Headers headers) {
  static constexpr std::array<std::string_view, 12> of_one_hop{"connection",
                                                               "keep-alive",
                                                               "proxy-authenticate",
                                                               "proxy-authorization",
                                                               "proxy-connection",
                                                               "te",
                                                               "trailer",
                                                               "transfer-encoding",
                                                               "upgrade",
                                                               "content-length",
                                                               "expect",
                                                               "host"};
  std::string listed;
  for (const Header& header : headers) {
    if (equal_ignoring_case(header.name, "Connection")) listed = header.value;
  }
  const std::vector<std::string_view> named =
      is_one_of(listed, {"", "keep-alive"}) ? std::vector<std::string_view>() : split(listed, ',');
  std::erase_if(headers, [&](const Header& header) {
    const auto is_it = [&](std::string_view name) {
      return equal_ignoring_case(name, header.name);
    };
    return std::ranges::any_of(of_one_hop, is_it) || std::ranges::any_of(named, is_it, trim);
  });
  return headers;
}

void remove_header(Headers& headers, std::string_view name) {
  std::erase_if(headers,
                [&](const Header& header) { return equal_ignoring_case(header.name, name); });
}

std::string format_request(std::string_view method, std::string_view target,
                           const Headers& headers) {
  return with_headers({method, " ", target, " HTTP/1.1\r\n"}, headers);
}

std::string format_response(int status, const Headers& headers) {
  namespace http = boost::beast::http;
  const auto reason = http::obsolete_reason(http::int_to_status(static_cast<unsigned>(status)));
  const std::string_view words(reason.data(), reason.size());
  return with_headers({"HTTP/1.1 ", std::to_string(status), " ", words, "\r\n"}, headers);
}

}  // namespace oomless::net
