#include "model/strings.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "io/job.h"
#include "io/transform.h"
#include "model/layout.h"

namespace tenfold {
namespace {

/// The bytes of all the strings, end to end.
class Concatenated final : public io::Transform {
 public:
  Concatenated(const std::shared_ptr<const StringSource>& strings, View<std::uint64_t> offsets)
      : Transform({strings}, io::Operation("join strings"), offsets.back(), 1),
        strings_(*strings),
        offsets_(std::move(offsets)) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    auto index = static_cast<std::uint64_t>(std::ranges::upper_bound(offsets_, offset) -
                                            offsets_.begin() - 1);
    while (!out.empty()) {
      const auto end = static_cast<std::uint64_t>(
          std::ranges::lower_bound(offsets_, offset + out.size()) - offsets_.begin());
      for (const std::string& text :
           strings_.strings(index, std::min(end - index, strings_.batch_size()))) {
        if (text.size() != offsets_[index + 1] - offsets_[index])
          fail(ErrorKind::io, "the strings changed while they were being read");
        const auto wanted =
            bytes_of(std::string_view(text).substr(offset - offsets_[index++], out.size()));
        std::ranges::copy(wanted, out.begin());
        offset += wanted.size();
        out = out.subspan(wanted.size());
      }
    }
  }

  const StringSource& strings_;
  View<std::uint64_t> offsets_;
};

}  // namespace

std::uint64_t StringSource::batch_size() const {
  const std::uint64_t mean_size = size() / std::max<std::uint64_t>(count_, 1);
  return 1 + (1 << 20) / (mean_size + sizeof(std::string));
}

void StringSource::for_each(const std::function<void(const std::string&)>& consume) const {
  const std::uint64_t batch = batch_size();
  for (std::uint64_t first = 0; first < count_; first += batch) {
    for (const auto& element : strings(first, std::min(batch, count_ - first))) consume(element);
    io::Job::poll();
  }
}

JoinedStrings::JoinedStrings(SourcePtr data, SourcePtr offsets, bool binary)
    : StringSource(std::move(data), offsets->size() / 8 - 1, binary), offsets_(std::move(offsets)) {
  if (offsets_->size() == 0 || offsets_->size() % 8 != 0)
    reject("its string offsets are not a list of uint64");
}

std::shared_ptr<const JoinedStrings> JoinedStrings::from(
    const std::shared_ptr<const StringSource>& strings) {
  if (auto joined = std::dynamic_pointer_cast<const JoinedStrings>(strings)) return joined;
  std::vector<std::uint64_t> ends{0};
  strings->for_each([&](const std::string& text) { ends.push_back(ends.back() + text.size()); });
  const Buffer offsets(std::move(ends));
  return std::make_shared<JoinedStrings>(
      std::make_shared<Concatenated>(strings, offsets.view<std::uint64_t>()), make_source(offsets),
      strings->binary());
}

std::vector<std::string> JoinedStrings::strings(std::uint64_t first, std::uint64_t count) const {
  std::vector<std::uint64_t> offsets(count + 1);
  offsets_->read(first * 8, std::as_writable_bytes(std::span(offsets)));
  if (!std::ranges::is_sorted(offsets) || offsets.back() > size() ||
      (first == 0 && offsets[0] != 0) ||
      (first + count == this->count() && offsets.back() != size())) {
    reject("its string offsets do not rise from 0 to the {} bytes of its data", size());
  }
  const Buffer bytes = io::fetch(*inner(), offsets[0], offsets.back() - offsets[0]);
  std::vector<std::string> result;
  result.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) {
    result.emplace_back(
        as_text(bytes.bytes().subspan(offsets[i] - offsets[0], offsets[i + 1] - offsets[i])));
  }
  return result;
}

void JoinedStrings::check() const {
  inner()->check();
  offsets_->check();
}

std::shared_ptr<const StringSource> strings_of(const Tensor& tensor) {
  if (tensor.dtype() != DType::string || !is_dense(tensor)) {
    fail(ErrorKind::invalid_argument, "the tensor holds {}, not strings",
         to_string(tensor.dtype()));
  }
  return std::static_pointer_cast<const StringSource>(tensor.parts()[0].source);
}

Tensor Tensor::from_strings(std::vector<std::string> values, Shape shape, bool binary) {
  std::vector<char> data;
  std::vector<std::uint64_t> offsets{0};
  for (auto& value : values) {
    data.insert(data.end(), value.begin(), value.end());
    offsets.push_back(data.size());
    std::string().swap(value);
  }
  auto source = std::make_shared<JoinedStrings>(make_source(Buffer(std::move(data))),
                                                make_source(Buffer(std::move(offsets))), binary);
  return {std::move(shape), Part{.dtype = DType::string, .source = std::move(source)}};
}

std::vector<std::string> Tensor::strings() const {
  const auto source = strings_of(*this);
  std::vector<std::string> result;
  source->for_each([&](const std::string& element) { result.push_back(element); });
  source->check();
  return result;
}

bool Tensor::is_binary() const {
  return dtype() == DType::string && is_dense(*this) && strings_of(*this)->binary();
}

}  // namespace tenfold
