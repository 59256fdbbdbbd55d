#pragma once

#include <memory>
#include <string>

#include "base/error.h"

struct ssl_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's SSL_CTX.

namespace oomless::net {

/// A server's certificate chain and key, or the certificates that a client trusts.
using TlsContext = std::shared_ptr<ssl_ctx_st>;

struct PemFile {
  std::string name;  ///< For errors.
  std::string text;
};

[[nodiscard]] Result<TlsContext> load_tls(const PemFile& certificate, const PemFile& key);

/// For a client that trusts only the certificates in `authorities`.
[[nodiscard]] Result<TlsContext> trust_only(const PemFile& authorities);

/// For a client that trusts the system's CAs, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`.
[[nodiscard]] Result<TlsContext> trust_system();

/// The system's bundle of CAs, or null. The portable build's libraries know only where their own
/// distribution keeps it.
[[nodiscard]] const char* system_certificates();

}  // namespace oomless::net
