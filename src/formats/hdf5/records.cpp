#include "formats/hdf5/records.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/numpy_descr.h"
#include "core/text.h"

namespace tenfold::formats::hdf5 {
namespace {

std::string raw_bytes(std::uint64_t size) { return fmt::format("'|V{}'", size); }

std::string descr_of_item(const Datatype& type) {
  if (type.dtype == DType::opaque && !type.numpy_descr.empty()) return type.numpy_descr;
  if (type.dtype == DType::string && type.padding != Datatype::Padding::spaces)
    return fmt::format("'|S{}'", type.item_size);
  auto code = numpy_type_string(type.dtype);
  if (!code || (type.precision != 0 && type.precision != 8 * type.item_size))
    return raw_bytes(type.item_size);
  if (type.big_endian && type.item_size > 1) code->front() = '>';
  return fmt::format("'{}'", *code);
}

/// Whether the name can stand between quotes as it is.
bool is_plain_name(std::string_view name) {
  return !name.empty() && printable(name) == name &&
         name.find_first_of("'\\") == std::string_view::npos;
}

}  // namespace

std::string numpy_descr_of(std::vector<CompoundMember> members, std::uint64_t size) {
  std::ranges::stable_sort(members, {}, &CompoundMember::offset);
  std::set<std::string_view> names;
  std::vector<std::string> fields;
  std::uint64_t end = 0;
  const auto pad_to = [&](std::uint64_t offset) {
    if (offset > end) fields.push_back(fmt::format("('', {})", raw_bytes(offset - end)));
  };
  for (const auto& [name, offset, type, has_old_axes] : members) {
    if (offset < end || has_old_axes || !is_plain_name(name) || !names.insert(name).second)
      return "";
    pad_to(offset);
    fields.push_back(
        fmt::format("('{}', {}{})", name, descr_of_item(type),
                    type.axes.empty() ? "" : fmt::format(", ({},)", fmt::join(type.axes, ", "))));
    end = offset + type.element_size;
  }
  pad_to(size);
  return fmt::format("[{}]", fmt::join(fields, ", "));
}

}  // namespace tenfold::formats::hdf5
