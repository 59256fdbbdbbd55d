#include "platform/net/tls.h"

#include <cstdlib>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <unistd.h>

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

Result<TlsContext> new_context(const SSL_METHOD* method) {
  TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  if (!context) return fail("cannot set up TLS: {}", first_openssl_error());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  return context;
}

Result<TlsContext> new_client_context() {
  TlsContext context = TRY(new_context(TLS_client_method()));
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  // As with curl, what is trusted need not be a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.get()), X509_V_FLAG_PARTIAL_CHAIN);
  return context;
}

Result<TlsContext> load_system_trust() {
  TlsContext context = TRY(new_client_context());
  SSL_CTX_set_default_verify_paths(context.get());
  // NOLINTNEXTLINE(concurrency-mt-unsafe): options are read before there is a thread.
  const bool is_named = std::getenv("SSL_CERT_FILE") != nullptr;
  if (const char* const file = system_certificates(); file != nullptr && !is_named)
    SSL_CTX_load_verify_locations(context.get(), file, nullptr);
  ERR_clear_error();
  return context;
}

}  // namespace

Result<TlsContext> load_tls(const PemFile& certificate, const PemFile& key) {
  TRY(check_whole(certificate));
  TRY(check_whole(key));
  TlsContext context = TRY(new_context(TLS_server_method()));
  if (!use_chain(context.get(), certificate.text))
    return fail("{}: cannot load the TLS certificate: {}", certificate.name, first_openssl_error());
  if (!use_key(context.get(), key.text))
    return fail("{}: cannot load the TLS key: {}", key.name, first_openssl_error());
  return context;
}

Result<TlsContext> trust_only(const PemFile& authorities) {
  TRY(check_whole(authorities));
  TlsContext context = TRY(new_client_context());
  const std::string& text = authorities.text;
  const Owned<BIO> source(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  bool has_any = false;
  while (const Owned<X509> next{PEM_read_bio_X509_AUX(source.get(), nullptr, nullptr, nullptr)})
    has_any |= X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), next.get()) == 1;
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
    return fail("{}: cannot load the CA certificate: {}", authorities.name, first_openssl_error());
  ERR_clear_error();
  if (!has_any) return fail("{}: it holds no certificate in PEM format", authorities.name);
  return context;
}

Result<TlsContext> trust_system() {
  static const Result<TlsContext> shared = load_system_trust();
  return shared;
}

const char* system_certificates() {
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return nullptr;
}

}  // namespace oomless::net
