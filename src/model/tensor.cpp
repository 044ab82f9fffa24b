#include <tenfold/tensor.h>

#include <algorithm>
#include <array>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "core/text.h"
#include "io/file.h"
#include "io/read.h"
#include "io/source.h"
#include "model/layout.h"
#include "model/tensor_data.h"

namespace tenfold {
namespace {

const ByteSource& raw_source(const Tensor& tensor, std::string_view action) {
  if (tensor.dtype() == DType::string) {
    fail(ErrorKind::unsupported, "cannot {} a string tensor as bytes; call strings()", action);
  }
  return *dense_part(tensor, action).source;
}

using Hint = void (io::File::*)(std::uint64_t offset, std::uint64_t size) const;

/// Gives a hint about each range of a file that the source is made from.
void advise(const ByteSource& source, Hint hint) {
  const auto identity = source.identity();
  if (const io::File* file = io::File::holding(identity))
    return (file->*hint)(identity.offset, source.size());
  for (const SourcePtr& input : source.inputs()) advise(*input, hint);
}

void advise(const Tensor& tensor, Hint hint) {
  for (const Tensor& child : tensor.children()) advise(child, hint);
  for (const Part& part : tensor.parts()) advise(*part.source, hint);
}

}  // namespace

Tensor::Tensor(DType dtype, Shape shape, Buffer data)
    : Tensor(std::move(shape), Part{.dtype = dtype, .source = make_source(std::move(data))}) {}

Tensor::Tensor(Shape shape, Part data, Attributes attributes) {
  const DType dtype = data.dtype;
  data_ = attributes.empty()
              ? std::make_shared<Data>(std::move(shape), std::move(data))
              : std::make_shared<Data>(
                    dense_layout(), dtype, std::move(shape),
                    Data::More{dense_layout().id, {std::move(data)}, std::move(attributes)});
  check_layout(*this);
}

Tensor Tensor::nested(std::vector<Tensor> children, Attributes attributes) {
  if (std::ranges::any_of(children, is_nested))
    fail(ErrorKind::invalid_argument, "the children of a nested tensor cannot be nested");
  const bool agree =
      !children.empty() &&
      std::ranges::adjacent_find(children, std::not_equal_to(), &Tensor::dtype) == children.end();
  const DType dtype = agree ? children[0].dtype() : DType::opaque;
  const Shape shape{children.size()};
  return Tensor(std::make_shared<Data>(
      nested_layout(), dtype, shape,
      Data::More{nested_layout().id, {}, std::move(attributes), std::move(children)}));
}

const Layout& layout_of(const Tensor& tensor) { return *tensor.data_->layout; }

std::string_view Tensor::block_type() const {
  const BlockType* type = data_->layout->blocks;
  return type != nullptr ? type->name : "";
}

DType Tensor::dtype() const { return data_->dtype; }
const Shape& Tensor::shape() const { return *data_->shape; }
std::uint64_t Tensor::size() const { return data_->size; }
const std::string& Tensor::layout() const {
  return data_->more ? data_->more->layout_id : dense_layout().id;
}
std::span<const Part> Tensor::parts() const {
  return data_->more ? data_->more->parts : std::span(&data_->only, 1);
}

const Attributes& Tensor::attributes() const {
  static const Attributes none;
  return data_->more ? data_->more->attributes : none;
}

std::uint64_t Tensor::nbytes() const {
  std::uint64_t total = 0;
  for (const Part& part : parts()) total = checked_add(total, part.source->size());
  for (const Tensor& child : children()) total = checked_add(total, child.nbytes());
  return total;
}

std::span<const Tensor> Tensor::children() const {
  return data_->more ? data_->more->children : std::span<const Tensor>();
}

Tensor Tensor::part_values(std::string_view name) const {
  const Part& found = part(name);
  const Part flat{.dtype = is_numeric(found.dtype) ? found.dtype : DType::uint8,
                  .source = found.source};
  const Layout& layout = *data_->layout;
  const bool is_counted =
      flat.dtype == found.dtype && name == layout.elements && layout.count != nullptr;
  return {{is_counted ? layout.count(*this) : count_of(flat)}, flat};
}

const Part& Tensor::part(std::string_view name) const {
  const auto found = std::ranges::find(parts(), name, &Part::name);
  if (found == parts().end()) fail(ErrorKind::invalid_argument, "there is no part {}", quote(name));
  return *found;
}

bool Tensor::is_tied_to(const Tensor& other) const {
  const auto same = [](const Part& a, const Part& b) {
    return a.name == b.name && a.dtype == b.dtype && (!a.opaque || *a.opaque == *b.opaque) &&
           a.source->size() == b.source->size() && a.source->identity() == b.source->identity();
  };
  return nbytes() != 0 && shape() == other.shape() && layout() == other.layout() &&
         attributes() == other.attributes() && std::ranges::equal(parts(), other.parts(), same) &&
         std::ranges::equal(children(), other.children(), std::mem_fn(&Tensor::is_tied_to));
}

std::optional<Location> Tensor::location() const {
  if (!is_dense(*this) || dtype() == DType::string) return std::nullopt;
  const ByteSource& source = *parts()[0].source;
  const auto* file = io::File::holding(source);
  if (file == nullptr) return std::nullopt;
  return Location{file->absolute_path(), source.identity().offset, source.size()};
}

void Tensor::prefetch() const { advise(*this, &io::File::prefetch); }
void Tensor::evict() const { advise(*this, &io::File::evict); }

void Tensor::require_dtype(DType dtype) const {
  if (dtype != this->dtype()) {
    fail(ErrorKind::invalid_argument,
         "the tensor holds {}, not {}; cast it with astype or to_vector", to_string(this->dtype()),
         to_string(dtype));
  }
}

Buffer Tensor::bytes() const {
  const ByteSource& source = raw_source(*this, "view");
  if (source.size() == 0) return {};
  if (auto view = source.view()) return *std::move(view);
  fail(ErrorKind::unsupported,
       "cannot view the tensor without a copy, since it is not stored as it reads; use read_into "
       "or to_vector");
}

void Tensor::read_into(std::span<std::byte> out, const Execution& execution) const {
  if (const auto size = raw_source(*this, "read").size(); out.size() != size) {
    fail(ErrorKind::invalid_argument, "the tensor has {} bytes, but there is room for {}", size,
         out.size());
  }
  io::read_all(std::array{io::Input{parts()[0].source}}, std::array{out}, execution);
}

}  // namespace tenfold
