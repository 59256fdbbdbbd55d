#include "platform/net/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

namespace oomless::net {
namespace {

std::string first_openssl_error() {
  const auto code = ERR_get_error();
  ERR_clear_error();
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "not in PEM format";
}

struct OpensslFree {
  void operator()(BIO* source) const { BIO_free(source); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
};

template <class T>
using Owned = std::unique_ptr<T, OpensslFree>;

Result<> check_whole(const PemFile& file) {
  const std::size_t last = file.text.rfind("-----BEGIN");
  if (last == std::string::npos || file.text.find("-----END", last) != std::string::npos) return {};
  return fail("{}: it is cut short: a BEGIN line has no END line", file.name);
}

bool use_chain(SSL_CTX* context, const std::string& text) {
  const Owned<BIO> source(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  const Owned<X509> own(PEM_read_bio_X509_AUX(source.get(), nullptr, nullptr, nullptr));
  if (!own || SSL_CTX_use_certificate(context, own.get()) != 1) return false;
  while (const Owned<X509> next{PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr)}) {
    if (SSL_CTX_add1_chain_cert(context, next.get()) != 1) return false;
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) return false;
  ERR_clear_error();  // That is how the end of the chain shows.
  return true;
}

bool use_key(SSL_CTX* context, const std::string& text) {
  const Owned<BIO> source(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  const Owned<EVP_PKEY> key(PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, nullptr));
  return key && SSL_CTX_use_PrivateKey(context, key.get()) == 1 &&
         SSL_CTX_check_private_key(context) == 1;
}

}  // namespace

Result<TlsContext> load_tls(const PemFile& certificate, const PemFile& key) {
  TRY(check_whole(certificate));
  TRY(check_whole(key));
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!context) return fail("cannot set up TLS: {}", first_openssl_error());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  if (!use_chain(context.get(), certificate.text))
    return fail("{}: cannot load the TLS certificate: {}", certificate.name, first_openssl_error());
  if (!use_key(context.get(), key.text))
    return fail("{}: cannot load the TLS key: {}", key.name, first_openssl_error());
  return context;
}

}  // namespace oomless::net
