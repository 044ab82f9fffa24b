#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <tenfold/tenfold.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>
#include <string>
#include <vector>

namespace tenfold::test {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A new folder that goes with the object.
class Folder {
 public:
  Folder() {
    std::string name = fs::temp_directory_path() / "tenfold-XXXXXX";
    path_ = ::mkdtemp(name.data());
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(path_); }

  const fs::path& path() const { return path_; }
  fs::path operator/(const std::string& name) const { return path_ / name; }

  std::vector<std::string> list() const {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(path_))
      names.push_back(entry.path().filename());
    std::ranges::sort(names);
    return names;
  }

 private:
  fs::path path_;
};

inline std::string read_file(const fs::path& path) {
  std::stringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void write_file(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

inline Buffer buffer_of(std::string_view bytes) {
  return Buffer::copy_of(std::as_bytes(std::span(bytes)));
}

inline std::string text_of(const Buffer& buffer) {
  return {reinterpret_cast<const char*>(buffer.data()), buffer.size()};
}

inline std::string bytes_of(const Tensor& tensor, const Execution& execution = {}) {
  std::string bytes(tensor.nbytes(), '\0');
  tensor.read_into(std::as_writable_bytes(std::span(bytes)), execution);
  return bytes;
}

inline std::string read_range(const ByteSource& source, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  source.read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

inline std::string random_bytes(std::size_t size, unsigned seed = 1) {
  std::mt19937_64 random(seed);
  std::vector<std::uint64_t> words(size / 8 + 1);
  std::ranges::generate(words, std::ref(random));
  return {reinterpret_cast<const char*>(words.data()), size};
}

/// 0, 1, 2 and so on.
template <class T = float>
Tensor ramp(const Shape& shape) {
  std::vector<T> values(
      std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies()));
  std::iota(values.begin(), values.end(), T{0});
  return Tensor::from_vector(std::move(values), shape);
}

inline Archive archive_of(std::initializer_list<Archive::Entry> entries) {
  Archive archive;
  for (const auto& [name, tensor] : entries) archive.add(name, tensor);
  return archive;
}

inline std::vector<std::string> names_of(const Archive& archive) {
  std::vector<std::string> names;
  for (const auto& entry : archive) names.push_back(entry.name);
  return names;
}

/// Memory that must be read, not viewed, and that counts the bytes asked of it.
class CountingSource final : public ByteSource {
 public:
  explicit CountingSource(std::string bytes) : bytes_(std::move(bytes)) {}
  std::uint64_t size() const override { return bytes_.size(); }
  std::uint64_t bytes_read() const { return bytes_read_; }

 private:
  void do_read(std::uint64_t offset, std::span<std::byte> out) const override {
    bytes_read_ += out.size();
    std::memcpy(out.data(), bytes_.data() + offset, out.size());
  }

  std::string bytes_;
  mutable std::atomic<std::uint64_t> bytes_read_ = 0;
};

/// Passes if `body` throws an error of this kind whose text has `words` in it.
inline testing::AssertionResult fails(ErrorKind kind, std::string_view words,
                                      const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.kind() == kind &&
        std::string_view(error.what()).find(words) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "it threw " << to_string(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "it threw nothing";
}

}  // namespace tenfold::test

#define EXPECT_FAILS(kind, words, ...) \
  EXPECT_TRUE(::tenfold::test::fails(ErrorKind::kind, words, [&] { (void)(__VA_ARGS__); }))
