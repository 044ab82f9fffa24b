#include "codecs/digest.h"

#include <isa-l/crc.h>
#include <openssl/evp.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
#include <zlib.h>
#ifdef TENFOLD_XXH3_DISPATCH
#define XXH_DISPATCH_DISABLE_REPLACE
#include <xxh_x86dispatch.h>
// The copy of xxHash that is loaded may be another than the one we were built with, as in a conda
// environment, and not every copy has these faster functions.
#pragma weak XXH3_64bits_dispatch
#pragma weak XXH3_64bits_update_dispatch
#endif

#include <array>

#include "core/fail.h"
#include "core/text.h"
#include "io/job.h"
#include "io/read.h"

namespace tenfold::codecs {
namespace {

class Xxh3 final : public Hasher {
 public:
  Xxh3() { XXH3_64bits_reset(&state_); }

 private:
  void update(std::span<const std::byte> bytes) override {
    auto* add = XXH3_64bits_update;
#ifdef TENFOLD_XXH3_DISPATCH
    if (&XXH3_64bits_update_dispatch != nullptr) add = XXH3_64bits_update_dispatch;
#endif
    add(&state_, bytes.data(), bytes.size());
  }
  std::string finish() override { return fmt::format("{:016x}", XXH3_64bits_digest(&state_)); }

  XXH3_state_t state_{};
};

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

std::string_view to_string(Algorithm algorithm) {
  static constexpr std::array names{"xxh3", "sha256", "sha1"};
  return names.at(static_cast<std::size_t>(algorithm));
}

std::uint32_t crc32(std::uint32_t crc, std::span<const std::byte> bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::uint32_t crc32_join(std::uint32_t first, std::uint32_t second, std::uint64_t second_size) {
  if (first == 0) return second;
  return static_cast<std::uint32_t>(
      ::crc32_combine(first, second, static_cast<z_off_t>(second_size)));
}

std::uint64_t xxh3(std::span<const std::byte> bytes) {
#ifdef TENFOLD_XXH3_DISPATCH
  if (&XXH3_64bits_dispatch != nullptr) return XXH3_64bits_dispatch(bytes.data(), bytes.size());
#endif
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::unique_ptr<Hasher> Hasher::start(Algorithm algorithm) {
  if (algorithm == Algorithm::xxh3) return std::make_unique<Xxh3>();
  return std::make_unique<Evp>(algorithm == Algorithm::sha1 ? EVP_sha1() : EVP_sha256());
}

std::string digest_of(const ByteSource& source, Algorithm algorithm, io::Job* job) {
  const auto hasher = Hasher::start(algorithm);
  io::read_chunks(source, [&](auto chunk) {
    hasher->update(chunk);
    if (job != nullptr) job->advance(chunk.size());
    io::Job::poll();
  });
  return hasher->finish();
}

}  // namespace tenfold::codecs
