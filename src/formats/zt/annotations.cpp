// The attribute is a pair of lists. The first has a [key, type] row for each metadata key, in the
// original order. The second has, for each tensor in the original order, its index among the sorted
// names. Another program may have edited the file since, so a row or an order that does not match
// the archive is ignored.

#include "formats/zt/annotations.h"

#include <algorithm>
#include <map>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "model/payload.h"

namespace tenfold::formats::zt {
namespace {

/// Whether a scalar keeps its type through CBOR without an annotation.
bool reads_back_typed(const Value& scalar) {
  const auto dtype = scalar.dtype();
  if (dtype == DType::string) return is_utf8(scalar.as_string());
  if (dtype == DType::uint64) return scalar.as_uint() >> 63 != 0;
  return !dtype || dtype == DType::bool_ || dtype == DType::int64 || dtype == DType::float64;
}

/// Returns the annotation for a value: null if it needs none, and for a scalar its dtype's name.
/// For an array it is a list: the declared element type (or null), followed by each item's
/// annotation unless all the items have the declared type.
Value type_of(const Value& value) {
  const Value name = value.dtype() ? Value(to_string(*value.dtype())) : Value();
  if (value.kind() != Value::Kind::array) return reads_back_typed(value) ? Value() : name;
  Value::Array type{name};
  const auto is_declared = [&](const Value& item) {
    return item.kind() != Value::Kind::array && item.dtype() == value.dtype();
  };
  if (value.dtype() && std::ranges::all_of(value.as_array(), is_declared)) return type;
  for (const Value& item : value.as_array()) type.push_back(type_of(item));
  return std::ranges::count(type, Value()) == std::ssize(type) ? Value() : Value(std::move(type));
}

std::optional<DType> dtype_in(const Value& name) {
  return name.kind() == Value::Kind::string ? dtype_named(name.as_string()) : std::nullopt;
}

Value as_type(const Value& value, std::optional<DType> dtype) {
  return dtype ? value.with_type(*dtype).value_or(value) : value;
}

Value typed(const Value& value, const Value& type) {
  if (type.kind() != Value::Kind::array) return as_type(value, dtype_in(type));
  const Value::Array& types = type.as_array();
  if (value.kind() != Value::Kind::array || types.empty()) return value;
  const auto declared = dtype_in(types[0]);
  Value::Array items = value.as_array();
  for (std::size_t i = 0; i < items.size(); ++i)
    items[i] = types.size() == items.size() + 1 ? typed(items[i], types[i + 1])
                                                : as_type(items[i], declared);
  return {std::move(items), declared};
}

}  // namespace

void annotate(Attributes& metadata, const Archive& archive) {
  Value::Array types;
  bool needed = archive.payload() && archive.payload()->keeps_order;
  for (const auto& [key, value] : metadata) {
    types.emplace_back(Value::Array{key, type_of(value)});
    needed |= types.back().as_array()[1] != Value();
  }
  if (!needed) return;
  std::vector<std::string_view> sorted;
  for (const auto& entry : archive) sorted.push_back(entry.name);
  std::ranges::sort(sorted);
  Value::Array order;
  for (const auto& entry : archive)
    order.emplace_back(std::ranges::lower_bound(sorted, entry.name) - sorted.begin());
  metadata.set(std::string(annotations_key), Value::Array{std::move(types), std::move(order)});
}

bool apply_annotations(Archive& archive) {
  const Value* found = archive.metadata().find(annotations_key);
  if (found == nullptr) return false;
  const Value::Array annotations = found->as_array();
  if (annotations.size() != 2)
    reject("the attribute {} must be a list of types and an order", annotations_key);
  archive.metadata().erase(annotations_key);

  std::map<std::string, Value, std::less<>> rest(archive.metadata().begin(),
                                                 archive.metadata().end());
  std::vector<Attributes::Entry> metadata;
  for (const Value& row : annotations[0].as_array()) {
    if (row.as_array().size() != 2)
      reject("the attribute {} must pair keys with types", annotations_key);
    if (const auto entry = rest.extract(row.as_array()[0].as_string()))
      metadata.emplace_back(entry.key(), typed(entry.mapped(), row.as_array()[1]));
  }
  metadata.insert(metadata.end(), rest.begin(), rest.end());
  archive.metadata() = Attributes(std::move(metadata));

  std::vector<std::uint64_t> order;
  for (const Value& position : annotations[1].as_array()) order.push_back(position.as_uint());
  std::vector<std::uint64_t> positions = order;
  std::ranges::sort(positions);
  if (order.size() != archive.size() || std::ranges::adjacent_find(positions) != positions.end() ||
      (!positions.empty() && positions.back() >= archive.size())) {
    return true;
  }
  std::vector<Archive::Entry> sorted(archive.begin(), archive.end());
  std::ranges::sort(sorted, {}, &Archive::Entry::name);
  archive.remove_if([](const Archive::Entry&) { return true; });
  for (const std::uint64_t i : order) archive.add(std::move(sorted[i].name), sorted[i].tensor);
  return true;
}

}  // namespace tenfold::formats::zt
