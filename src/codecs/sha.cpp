#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <array>

#include "codecs/digest.h"
#include "core/fail.h"
#include "core/text.h"

namespace tenfold::codecs {
namespace {

#ifdef TENFOLD_HAS_STATIC_CRYPTO
// A static libcrypto would look for its configuration in a folder of the machine that built it.
[[maybe_unused]] const int has_started = OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
#endif

class Evp final : public Hasher {
 public:
  explicit Evp(const EVP_MD* method) {
    if (!context_ || EVP_DigestInit_ex(context_.get(), method, nullptr) != 1) {
      fail(ErrorKind::unsupported, "libcrypto does not offer {}", EVP_MD_name(method));
    }
  }

 private:
  void update(std::span<const std::byte> bytes) override {
    EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  }

  std::string finish() override {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned size = 0;
    EVP_DigestFinal_ex(context_.get(), digest.data(), &size);
    return to_hex(std::as_bytes(std::span(digest).first(size)));
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free};
};

}  // namespace

std::unique_ptr<Hasher> start_sha(Algorithm algorithm) {
  return std::make_unique<Evp>(algorithm == Algorithm::sha1 ? EVP_sha1() : EVP_sha256());
}

}  // namespace tenfold::codecs
