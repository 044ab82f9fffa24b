#include "codecs/digest.h"

#include <array>

#include "codecs/xxh3.h"
#include "core/fail.h"
#include "io/job.h"
#include "io/read.h"

namespace tenfold::codecs {
namespace {

class Xxh3 final : public Hasher {
 public:
  Xxh3() { XXH3_64bits_reset(&state_); }

  void update(std::span<const std::byte> bytes) override {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
      return update_xxh3_with_avx2(&state_, bytes.data(), bytes.size());
#endif
    XXH3_64bits_update(&state_, bytes.data(), bytes.size());
  }
  std::uint64_t digest() const { return XXH3_64bits_digest(&state_); }
  std::string finish() override { return fmt::format("{:016x}", digest()); }

 private:
  XXH3_state_t state_{};
};

}  // namespace

std::string_view to_string(Algorithm algorithm) {
  static constexpr std::array names{"xxh3", "sha256", "sha1"};
  return names.at(static_cast<std::size_t>(algorithm));
}

std::uint64_t xxh3(std::span<const std::byte> bytes) {
  Xxh3 hasher;
  hasher.update(bytes);
  return hasher.digest();
}

std::unique_ptr<Hasher> Hasher::start(Algorithm algorithm) {
  return algorithm == Algorithm::xxh3 ? std::make_unique<Xxh3>() : start_sha(algorithm);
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
