#pragma once

#include <memory>
#include <string>

#include "base/error.h"

struct ssl_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's SSL_CTX.

namespace oomless::net {

/// A server's certificate chain and key.
using TlsContext = std::shared_ptr<ssl_ctx_st>;

struct PemFile {
  std::string name;  ///< For errors.
  std::string text;
};

[[nodiscard]] Result<TlsContext> load_tls(const PemFile& certificate, const PemFile& key);

}  // namespace oomless::net
