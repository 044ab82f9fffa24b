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

#include <algorithm>
#include <array>

#include "core/checksum.h"
#include "core/cursor.h"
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

/// Multiplies two polynomials modulo CRC-32C's. The top bit is the constant term.
std::uint32_t multiply_crc32c(std::uint32_t a, std::uint32_t b) {
  constexpr std::uint32_t polynomial = 0x82f63b78;
  std::uint32_t product = 0;
  for (; a != 0; a <<= 1, b = (b >> 1) ^ ((b & 1) * polynomial)) product ^= (a >> 31) * b;
  return product;
}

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

std::uint32_t crc32c(std::uint32_t crc, std::span<const std::byte> bytes) {
  // ISA-L takes the length as an int, and leaves the inversions to its caller.
  for (crc = ~crc; !bytes.empty();) {
    const std::size_t size = std::min<std::size_t>(bytes.size(), 1 << 30);
    crc = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data())),
                      static_cast<int>(size), crc);
    bytes = bytes.subspan(size);
  }
  return ~crc;
}

std::uint32_t crc32c_join(std::uint32_t first, std::uint32_t second, std::uint64_t second_size) {
  // Each byte that follows multiplies the first CRC by x^8.
  for (std::uint32_t power = 1U << 23; second_size != 0; second_size >>= 1) {
    if ((second_size & 1) != 0) first = multiply_crc32c(first, power);
    power = multiply_crc32c(power, power);
  }
  return first ^ second;
}

std::span<const std::byte> without_crc32c(std::span<const std::byte> bytes, std::string_view what) {
  Cursor cursor(bytes, what);
  const auto content = cursor.take(bytes.size() - sizeof(std::uint32_t));
  if (checksum_differs(crc32c(0, content), cursor.read<std::uint32_t>()))
    reject("{} is damaged: it does not match its crc32c checksum", what);
  return content;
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
