#include "codecs/digest.h"

#include <isa-l/crc.h>
#include <openssl/evp.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
#ifdef TENFOLD_XXH3_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#include <array>
#include <mutex>

#include "core/fail.h"
#include "core/text.h"
#include "io/job.h"
#include "io/read.h"
#include "io/source.h"

namespace tenfold::codecs {
namespace {

class Crc32 final : public Hasher {
  void update(std::span<const std::byte> bytes) override { crc_ = crc32(crc_, bytes); }
  std::string finish() override { return fmt::format("{:08x}", crc_); }

  std::uint32_t crc_ = 0;
};

class Xxh3 final : public Hasher {
 public:
  Xxh3() { XXH3_64bits_reset(&state_); }

 private:
  void update(std::span<const std::byte> bytes) override {
    XXH3_64bits_update(&state_, bytes.data(), bytes.size());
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

class Checksummed final : public io::Adapter {
 public:
  Checksummed(SourcePtr inner, Algorithm algorithm, std::string expected, std::string claim)
      : Adapter(std::move(inner)),
        algorithm_(algorithm),
        expected_(std::move(expected)),
        claim_(std::move(claim)) {}

  Access access() const override {
    return {.sequential = true, .granularity = inner()->access().granularity};
  }

  bool has_checksum() const override { return true; }

  void check() const override {
    const std::scoped_lock lock(mutex_);
    while (hashed_ < size()) {
      absorb(io::fetch(*inner(), hashed_, std::min(io::chunk_size(*inner()), size() - hashed_))
                 .bytes());
      io::Job::poll();
    }
    if (found_.empty()) absorb({});
    if (found_ != expected_) {
      throw Error(ErrorKind::invalid_file,
                  fmt::format("the data is damaged: its {} checksum is {}, but {} {}",
                              to_string(algorithm_), found_, claim_, expected_))
          .in_file(name());
    }
    inner()->check();
  }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    inner()->read(offset, out);
    const std::scoped_lock lock(mutex_);
    if (offset <= hashed_ && hashed_ < offset + out.size()) absorb(out.subspan(hashed_ - offset));
  }

  void absorb(std::span<const std::byte> next) const {
    if (!hasher_) hasher_ = Hasher::start(algorithm_);
    hasher_->update(next);
    hashed_ += next.size();
    if (hashed_ == size()) found_ = std::exchange(hasher_, nullptr)->finish();
  }

  Algorithm algorithm_;
  std::string expected_;
  std::string claim_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<Hasher> hasher_;
  mutable std::uint64_t hashed_ = 0;
  mutable std::string found_;
};

}  // namespace

std::string_view to_string(Algorithm algorithm) {
  static constexpr std::array names{"crc32", "xxh3", "sha256", "sha1"};
  return names.at(static_cast<std::size_t>(algorithm));
}

std::uint32_t crc32(std::uint32_t crc, std::span<const std::byte> bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::uint64_t xxh3(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::unique_ptr<Hasher> Hasher::start(Algorithm algorithm) {
  if (algorithm == Algorithm::crc32) return std::make_unique<Crc32>();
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

SourcePtr with_checksum(SourcePtr source, Algorithm algorithm, std::string expected_hex,
                        std::string claim) {
  return std::make_shared<Checksummed>(std::move(source), algorithm, std::move(expected_hex),
                                       std::move(claim));
}

}  // namespace tenfold::codecs
