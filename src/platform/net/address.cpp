#include "platform/net/address.h"

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace oomless::net {
namespace {

constexpr std::uint16_t http_port = 80;

bool is_host(std::string_view host) {
  return !host.empty() && std::ranges::all_of(host, [](char c) {
    return is_letter(c) || is_digit(c) || c == '.' || c == '-' || c == '_' || c == ':' || c == '%';
  });
}

std::optional<Address> host_and_port(std::string_view text, std::optional<std::uint16_t> port) {
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && !text.ends_with(']')) {
    port = parse_number<std::uint16_t>(text.substr(colon + 1));
    text = text.substr(0, colon);
  }
  if (text.starts_with('[') && text.ends_with(']')) {
    text = text.substr(1, text.size() - 2);
  } else if (contains(text, ":")) {
    return std::nullopt;
  }
  if (!port || !is_host(text)) return std::nullopt;
  return Address{std::string(text), *port};
}

}  // namespace

std::string Address::to_string() const {
  if (is_unix_socket()) return host;
  return contains(host, ":") ? fmt::format("[{}]:{}", host, port)
                             : fmt::format("{}:{}", host, port);
}

Result<Address> parse_address(std::string_view text) {
  text = trim(text);
  if (Address path{std::string(text)}; path.is_unix_socket()) return path;
  if (const auto port = parse_number<std::uint16_t>(text)) return Address{"127.0.0.1", *port};
  const std::string whole = (text.starts_with(':') ? "0.0.0.0" : "") + std::string(text);
  if (auto address = host_and_port(whole, std::nullopt)) return *address;
  return fail("{} is not an address; write it like 127.0.0.1:8080 or [::1]:8080", in_quotes(text));
}

Result<Url> parse_url(std::string_view text) {
  std::string_view rest = trim(text);
  // The text is not repeated here, since it holds a password.
  if (contains(rest, "@")) return fail("a URL with a user name or password is not supported");
  bool is_https = false;
  if (const std::size_t end = rest.find("://"); end != std::string_view::npos) {
    is_https = equal_ignoring_case(rest.substr(0, end), "https");
    if (!is_https && !equal_ignoring_case(rest.substr(0, end), "http")) {
      return fail("{}: only http:// and https:// are supported", in_quotes(text));
    }
    rest.remove_prefix(end + 3);
  }
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  const std::optional<Address> address =
      host_and_port(rest.substr(0, slash), is_https ? https_port : http_port);
  std::string_view path = rest.substr(slash);
  while (path.ends_with('/')) path.remove_suffix(1);
  if (!address || path.find_first_of("?# ") != std::string_view::npos || printable(path) != path) {
    return fail("{} is not a base URL; write it like http://127.0.0.1:8080", in_quotes(text));
  }
  return Url{*address, std::string(path), is_https ? TRY(trust_system()) : TlsContext()};
}

}  // namespace oomless::net
