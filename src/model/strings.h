#pragma once

#include <tenfold/tensor.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "io/source.h"

namespace tenfold {

/// The source of every string part. It reads as the stored bytes, in whatever form the format
/// keeps them, and decodes elements on demand.
class StringSource : public io::Adapter {
 public:
  StringSource(SourcePtr stored, std::uint64_t count, bool binary)
      : Adapter(std::move(stored)), count_(count), binary_(binary) {}

  std::uint64_t count() const { return count_; }
  bool binary() const { return binary_; }

  /// Decodes some elements. The range is inside `count()`.
  virtual std::vector<std::string> strings(std::uint64_t first, std::uint64_t count) const = 0;

  /// How many elements to ask for at once, to hold about a megabyte.
  virtual std::uint64_t batch_size() const;

  /// Hands every element to `consume` in order, holding only a few at a time.
  void for_each(const std::function<void(const std::string&)>& consume) const;

 private:
  std::uint64_t count_;
  bool binary_;
};

/// Strings laid end to end, with a uint64 offset for the start of each and for the end of the last.
class JoinedStrings final : public StringSource {
 public:
  JoinedStrings(SourcePtr data, SourcePtr offsets, bool binary);

  /// Any strings in this form. They are read once now, for their sizes, and again when wanted.
  static std::shared_ptr<const JoinedStrings> from(
      const std::shared_ptr<const StringSource>& strings);

  const SourcePtr& offsets() const { return offsets_; }
  std::vector<std::string> strings(std::uint64_t first, std::uint64_t count) const override;
  bool has_checksum() const override { return inner()->has_checksum() && offsets_->has_checksum(); }
  void check() const override;
  Identity identity() const override { return {.origin = this}; }

 private:
  SourcePtr offsets_;
};

/// Throws unless the tensor is of strings.
std::shared_ptr<const StringSource> strings_of(const Tensor& tensor);

}  // namespace tenfold
