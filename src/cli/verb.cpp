#include "cli/verb.h"

#include <algorithm>
#include <cstdio>

#include <unistd.h>

#include "base/text.h"
#include "platform/host/files.h"

namespace oomless::cli {

Result<std::uint32_t> as_count(std::string_view value) {
  const auto count = parse_number<std::int32_t>(value);
  if (count >= 0) return static_cast<std::uint32_t>(*count);
  return fail("{} is not a whole number from 0 to 2147483647", in_quotes(value));
}

Result<std::uint32_t> as_positive_count(std::string_view value) {
  const std::uint32_t count = TRY(as_count(value));
  if (count == 0) return fail("it must be at least 1");
  return count;
}

Result<Tokens> as_tokens(std::string_view text) {
  if (!text.ends_with('k') && !text.ends_with('K')) return Tokens{TRY(as_positive_count(text))};
  const Tokens thousands{TRY(as_positive_count(text.substr(0, text.size() - 1)))};
  const Tokens count = thousands * (text.back() == 'k' ? 1000 : 1024);
  if (count.value > INT32_MAX) return fail("{} is more than {}", in_quotes(text), INT32_MAX);
  return count;
}

Result<net::Url> as_server(std::string_view text) {
  net::Url url = TRY(net::parse_url(text));
  if (url.path.ends_with("/v1")) url.path.resize(url.path.rfind('/'));
  return url;
}

Result<std::string> as_key(const std::string& key) {
  if (trim(key).empty() || printable(key) != key)
    return fail("a key must be printable, and not empty");
  return key;
}

Result<std::string> as_file_name(const std::string& path) {
  if (path.empty()) return fail("the name of the file is empty");
  return path;
}

Result<net::TlsContext> as_authorities(const std::string& path) {
  const std::string text = TRY(host::read_text(TRY(as_file_name(path))));
  return net::trust_only({printable(path), text});
}

Result<> apply_authorities(std::string_view option, const net::TlsContext& authorities,
                           std::span<net::Url> urls) {
  if (!authorities) return {};
  if (std::ranges::none_of(urls, [](const net::Url& url) { return url.tls != nullptr; }))
    return fail("{} is for a URL that starts with https://", option);
  for (net::Url& url : urls) {
    if (url.tls) url.tls = authorities;
  }
  return {};
}

Result<> apply_authorities(std::string_view option, const net::TlsContext& authorities,
                           std::optional<net::Url>& url) {
  return apply_authorities(option, authorities, url ? std::span(&*url, 1) : std::span<net::Url>());
}

Result<std::string> key_or_variable(const std::string& given, const Environment& environment,
                                    std::string_view name) {
  const auto found = environment.find(name);
  return given.empty() && found != environment.end() ? at(name, as_key(found->second)) : given;
}

report::Style style_for(const Environment& environment, int descriptor) {
  const auto variable = [&](std::string_view name) {
    const auto found = environment.find(name);
    return found == environment.end() ? std::string() : found->second;
  };
  const bool is_terminal = isatty(descriptor) != 0 && variable("TERM") != "dumb";
  std::string locale = variable("LC_ALL");
  if (locale.empty()) locale = variable("LC_CTYPE") + variable("LANG");
  return {is_terminal && variable("NO_COLOR").empty(),
          is_terminal && contains(lower(locale), "utf")};
}

std::string state_folder(const Environment& environment) {
  for (const auto& [name, below] : {std::pair("XDG_STATE_HOME", ""), {"HOME", "/.local/state"}}) {
    if (const auto found = environment.find(name);
        found != environment.end() && !found->second.empty())
      return found->second + below + "/oomless";
  }
  return "";
}

void complain(std::string_view message) {
  std::fputs(fmt::format("oomless: {}\n", message).c_str(), stderr);
}

}  // namespace oomless::cli
