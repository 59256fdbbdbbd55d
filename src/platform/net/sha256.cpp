#include "platform/net/sha256.h"

#include <openssl/evp.h>

#include "base/error.h"

namespace oomless::net {

struct Sha256::State {
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(),
                                                                  EVP_MD_CTX_free};
};

Sha256::Sha256() : state_(std::make_unique<State>()) {
  require(state_->context && EVP_DigestInit_ex(state_->context.get(), EVP_sha256(), nullptr) == 1,
          "OpenSSL has SHA-256");
}

Sha256::~Sha256() = default;

void Sha256::add(std::string_view bytes) {
  require(EVP_DigestUpdate(state_->context.get(), bytes.data(), bytes.size()) == 1,
          "a digest takes any bytes");
}

Sha256::Digest Sha256::digest() const {
  const State copy;
  Digest digest{};
  require(copy.context && EVP_MD_CTX_copy_ex(copy.context.get(), state_->context.get()) == 1 &&
              EVP_DigestFinal_ex(copy.context.get(), digest.data(), nullptr) == 1,
          "a digest can be copied and finished");
  return digest;
}

}  // namespace oomless::net
