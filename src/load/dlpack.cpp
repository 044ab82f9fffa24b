#include <dlpack/dlpack.h>
#include <tenfold/load.h>

#include <algorithm>
#include <array>

#include "core/dtype.h"
#include "core/fail.h"

namespace tenfold {
namespace {

/// By number, since older dlpack.h files lack the names.
std::uint8_t type_code(DType dtype) {
  static constexpr auto own_codes = std::to_array<std::pair<DType, std::uint8_t>>({
      {DType::bfloat16, 4},
      {DType::bool_, 6},
      {DType::float8_e4m3fn, 10},
      {DType::float8_e4m3fnuz, 11},
      {DType::float8_e5m2, 12},
      {DType::float8_e5m2fnuz, 13},
      {DType::float8_e8m0fnu, 14},
  });
  if (!is_numeric(dtype) || is_packed(dtype)) {
    fail(ErrorKind::unsupported, "{} cannot go through DLPack; cast it first with astype",
         to_string(dtype));
  }
  for (const auto& [own, code] : own_codes) {
    if (own == dtype) return code;
  }
  if (is_floating(dtype)) return kDLFloat;
  if (is_complex(dtype)) return kDLComplex;
  return info(dtype).category == Category::signed_integer ? kDLInt : kDLUInt;
}

struct Export {
  DLManagedTensor managed{};
  std::shared_ptr<std::byte> data;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
};

}  // namespace

DLManagedTensor* to_dlpack(const Array& array) {
  if (!array.writable)
    fail(ErrorKind::invalid_argument, "DLPack consumers may write, so the array must be writable");
  const DLDataType dtype{type_code(array.dtype), static_cast<std::uint8_t>(bit_width(array.dtype)),
                         1};
  auto owner = std::make_unique<Export>();
  owner->data = array.data;
  owner->shape.assign(array.shape.begin(), array.shape.end());
  for (const std::int64_t stride : array.strides)
    owner->strides.push_back(stride / item_size(array.dtype));
  owner->managed.dl_tensor = {array.data.get(),
                              {kDLCPU, 0},
                              static_cast<int>(array.shape.size()),
                              dtype,
                              owner->shape.data(),
                              owner->strides.data(),
                              0};
  owner->managed.manager_ctx = owner.get();
  owner->managed.deleter = [](DLManagedTensor* self) {
    delete static_cast<Export*>(self->manager_ctx);
  };
  return &owner.release()->managed;
}

}  // namespace tenfold
