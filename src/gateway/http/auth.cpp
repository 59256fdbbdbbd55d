#include "gateway/http/auth.h"

#include <algorithm>

#include "base/text.h"
#include "platform/host/files.h"

namespace oomless::gateway {
namespace {

/// Takes the same time wherever two keys of one length differ.
bool is_same_key(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  unsigned difference = 0;
  for (std::size_t i = 0; i < a.size(); ++i) difference |= static_cast<unsigned char>(a[i] ^ b[i]);
  return difference == 0;
}

}  // namespace

std::string_view api_key_of(const net::Head& head) {
  constexpr std::string_view scheme = "Bearer ";
  std::string_view given = head.header("Authorization");
  if (given.empty()) given = head.header("X-Api-Key");
  if (equal_ignoring_case(given.substr(0, scheme.size()), scheme))
    given.remove_prefix(scheme.size());
  return given;
}

bool has_valid_key(std::span<const std::string> keys, const net::Head& head) {
  return keys.empty() ||
         std::ranges::any_of(keys, [given = api_key_of(head)](const std::string& key) {
           return is_same_key(key, given);
         });
}

Result<net::TlsContext> read_tls(const std::string& certificate_file, const std::string& key_file) {
  const std::string certificate = TRY(host::read_text(certificate_file));
  const std::string key = TRY(host::read_text(key_file));
  return net::load_tls({printable(certificate_file), certificate}, {printable(key_file), key});
}

}  // namespace oomless::gateway
