// A datatype message is a tree. Each type starts with eight bytes (class, version, flag bits and
// size), followed by properties that depend on its class; compounds, enums, arrays, complex and
// variable-length types contain further types there. HDF5 describes a number by its bit layout
// rather than by a name, so the parser looks for the dtype with the same layout. It also recognises
// how h5py stores bools and complex numbers. Any type that matches no dtype is opaque.
#include "formats/hdf5/datatype.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/numpy_descr.h"
#include "core/shape.h"
#include "formats/hdf5/records.h"

namespace tenfold::formats::hdf5 {
namespace {

constexpr std::string_view message_marker = " #";

/// The first eight bytes of every type.
struct TypeHead {
  TypeClass type_class;
  std::uint64_t version;
  std::uint64_t bits;
  std::uint64_t size;

  /// Returns `count` of the class's flag bits, starting at bit `first`.
  std::uint64_t field(unsigned first, unsigned count = 1) const {
    return bits >> first & ((std::uint64_t{1} << count) - 1);
  }
  std::uint64_t name_alignment() const { return version < 3 ? 8 : 1; }
};

template <class Matches>
DType find_dtype(Category category, std::uint64_t size, Matches matches) {
  const auto found = std::ranges::find_if(all_dtypes(), [&](const DTypeInfo& row) {
    return row.category == category && row.bits == 8 * size && matches(row);
  });
  return found == all_dtypes().end() ? DType::opaque : found->dtype;
}

DType complex_of(const Datatype& part, std::uint64_t size) {
  if (!part.axes.empty()) return DType::opaque;
  return find_dtype(Category::complex, size,
                    [&](const auto& row) { return component_type(row.dtype) == part.dtype; });
}

std::string element_name(const Datatype& type) {
  return type.axes.empty() ? type.name : type.name + to_string(type.axes);
}

class TypeParser {
 public:
  TypeParser(Fields fields, const Limits& limits) : fields_(std::move(fields)), limits_(limits) {}

  Datatype parse() {
    Datatype type = next(0);
    if (type.dtype != DType::opaque || !type.self_contained) return type;
    type.message = as_text(std::span(item_start_, fields_.rest().data()));
    if (has_complex_) return type;
    // Lower versions 4 and 5 to 3. They differ only in the classes they allow, yet older libraries
    // refuse them.
    for (const std::byte* head : new_heads_) {
      if (head < item_start_) continue;
      char& first = type.message[static_cast<std::size_t>(head - item_start_)];
      first = static_cast<char>((first & 0x0f) | 3 << 4);
    }
    return type;
  }

 private:
  Datatype next(std::uint64_t depth) {
    if (depth > limits_.max_nesting)
      fail(ErrorKind::limit, "a datatype is nested more deeply than {}", limits_.max_nesting);
    const std::byte* start = fields_.rest().data();
    const std::uint64_t first = fields_.u8();
    const TypeHead head{static_cast<TypeClass>(first & 0x0f), first >> 4, fields_.number(3),
                        fields_.u32()};
    if (head.version == 0 || head.size == 0) reject("a datatype has no version or no size");
    if (head.version > 5 || head.type_class > TypeClass::complex) {
      fail(ErrorKind::unsupported, "its datatype has class {} and version {}, which is unknown",
           first & 0x0f, head.version);
    }
    if (head.version > 3) new_heads_.push_back(start);
    if (head.type_class == TypeClass::array) return array(head, depth);
    if (item_start_ == nullptr) item_start_ = start;

    Datatype type = item(head, depth);
    type.type_class = head.type_class;
    type.item_size = type.element_size = head.size;
    if (type.dtype != DType::opaque) type.name = to_string(type.dtype);
    return type;
  }

  Datatype item(const TypeHead& head, std::uint64_t depth) {
    switch (head.type_class) {
      case TypeClass::fixed_point:
      case TypeClass::bit_field:
        return integer(head);
      case TypeClass::floating_point:
        return floating(head);
      case TypeClass::string:
        return {.dtype = DType::string,
                .binary = head.field(4, 4) == 0,
                .padding = static_cast<Datatype::Padding>(head.field(0, 4))};
      case TypeClass::variable_length:
        return variable_length(head, next(depth + 1));
      case TypeClass::compound:
        return compound(head, depth);
      case TypeClass::enumerated:
        return enumerated(head, next(depth + 1));
      case TypeClass::complex:
        return complex(head, next(depth + 1));
      case TypeClass::reference:
        return {.name = "reference", .self_contained = false};
      case TypeClass::time:
        return {.name = fmt::format("time of {} bits", fields_.u16())};
      default:
        const std::string_view padded = fields_.text(head.field(0, 8));
        const std::string tag = printable(padded.substr(0, padded.find('\0')));
        return {.name = fmt::format("{} bytes{}{}", head.size, tag.empty() ? "" : " of ", tag)};
    }
  }

  Datatype integer(const TypeHead& head) {
    const bool is_signed = head.type_class == TypeClass::fixed_point && head.field(3) != 0;
    Datatype type{
        .dtype = find_dtype(is_signed ? Category::signed_integer : Category::unsigned_integer,
                            head.size, [](const auto&) { return true; }),
        .big_endian = head.field(0) != 0,
        .bit_offset = fields_.u16(),
        .precision = fields_.u16()};
    if (type.precision == 0 || !fits(type.bit_offset, type.precision, 8 * head.size))
      reject("an integer type's bits do not lie in its {} bytes", head.size);
    if (type.dtype == DType::opaque) type.name = fmt::format("integer of {} bytes", head.size);
    return type;
  }

  Datatype floating(const TypeHead& head) {
    constexpr std::uint64_t implied_leading_bit = 2;
    const std::uint64_t offset = fields_.u16();
    const std::uint64_t precision = fields_.u16();
    const std::uint64_t exponent_at = fields_.u8();
    const std::uint64_t exponent_bits = fields_.u8();
    const std::uint64_t mantissa_at = fields_.u8();
    const std::uint64_t mantissa_bits = fields_.u8();
    const std::uint64_t bias = fields_.u32();
    const bool is_vax = head.field(6) != 0;
    const bool is_usual = !is_vax && head.field(4, 2) == implied_leading_bit && offset == 0 &&
                          precision == 8 * head.size && head.field(8, 8) == precision - 1 &&
                          mantissa_at == 0 && exponent_at == mantissa_bits;
    const DType dtype = find_dtype(Category::floating, head.size, [&](const DTypeInfo& row) {
      // HDF5 cannot say which bit patterns are NaN or infinite. We assume IEEE's rules, except that
      // the fields of E4M3 are taken to mean float8_e4m3fn.
      return is_usual && row.format.exponent_bits == exponent_bits &&
             row.format.mantissa_bits == mantissa_bits && row.format.bias == bias &&
             (row.format.specials == Specials::ieee || row.dtype == DType::float8_e4m3fn);
    });
    return {.dtype = dtype,
            .name = dtype == DType::opaque ? fmt::format("float of {} bits", precision) : "",
            .big_endian = head.field(0) != 0};
  }

  static Datatype variable_length(const TypeHead& head, const Datatype& base) {
    if (head.field(0, 4) != 1)
      return {.name = "sequence of " + element_name(base),
              .self_contained = false,
              .base = std::make_shared<Datatype>(base)};
    return {.dtype = DType::string, .binary = head.field(8, 4) == 0, .self_contained = false};
  }

  Datatype complex(const TypeHead& head, const Datatype& part) {
    has_complex_ = true;
    const bool is_rectangular = head.field(1, 2) == 0;
    return {.dtype = is_rectangular ? complex_of(part, head.size) : DType::opaque,
            .name = "complex " + element_name(part),
            .big_endian = part.big_endian,
            .self_contained = part.self_contained};
  }

  /// h5py writes a bool as an enum of FALSE and TRUE.
  Datatype enumerated(const TypeHead& head, Datatype base) {
    if (base.type_class != TypeClass::fixed_point || base.item_size != head.size ||
        !base.axes.empty()) {
      reject("an enum is not based on integers of its own size");
    }
    std::vector<std::string_view> names;
    while (names.size() < head.field(0, 16))
      names.push_back(fields_.terminated(head.name_alignment()));
    const std::string_view values = fields_.text(checked_mul(names.size(), head.size));
    if (values == std::string_view("\0\1", 2) && names[0] == "FALSE" && names.back() == "TRUE")
      return {.dtype = DType::bool_};
    base.enum_names.assign(names.begin(), names.end());
    base.enum_values = values;
    return base;
  }

  /// h5py writes a complex number as a compound of r and i.
  Datatype compound(const TypeHead& head, std::uint64_t depth) {
    Datatype type;
    std::vector<CompoundMember> members;
    std::vector<std::string> names;
    while (members.size() < head.field(0, 16)) {
      CompoundMember member{fields_.terminated(head.name_alignment()),
                            fields_.number(head.version < 3 ? 4 : width_for(head.size))};
      if (head.version == 1) member.has_old_axes = fields_.text(28)[0] != 0;
      member.type = next(depth + 1);
      if (!fits(member.offset, member.type.element_size, head.size))
        reject("the member {} lies outside its compound", quote(member.name));
      type.self_contained &= member.type.self_contained;
      names.push_back(printable(member.name) + ": " + element_name(member.type));
      members.push_back(std::move(member));
    }
    type.name = fmt::format("{{{}}}", fmt::join(names, ", "));
    const auto is_half = [&](std::size_t i, std::string_view name) {
      const CompoundMember& member = members[i];
      return member.name == name && member.offset == i * head.size / 2 && !member.has_old_axes &&
             complex_of(member.type, head.size) != DType::opaque &&
             member.type.big_endian == members[0].type.big_endian;
    };
    const bool is_h5pys = members.size() == 2 && is_half(0, "r") && is_half(1, "i");
    if (is_h5pys || (members.size() == 2 && is_half(0, "real") && is_half(1, "imag"))) {
      (is_h5pys ? type.dtype : type.matlab_dtype) = complex_of(members[0].type, head.size);
      type.big_endian = members[0].type.big_endian;
    }
    if (type.self_contained) type.numpy_descr = numpy_descr_of(std::move(members), head.size);
    return type;
  }

  Datatype array(const TypeHead& head, std::uint64_t depth) {
    Shape axes(fields_.u8());
    if (head.version < 3) fields_.take(3);
    for (std::uint64_t& length : axes) length = fields_.u32();
    if (head.version < 3) fields_.take(4 * axes.size());  // A permutation that was never used.
    Datatype type = next(depth + 1);
    if (checked_mul(element_count(axes), type.element_size) != head.size)
      reject("an array type of shape {} cannot have {} bytes", to_string(axes), head.size);
    type.axes.insert(type.axes.begin(), axes.begin(), axes.end());
    type.element_size = head.size;
    return type;
  }

  Fields fields_;
  const Limits& limits_;
  /// Where the item's type starts in the message: the outermost type that is not an array.
  const std::byte* item_start_ = nullptr;
  /// Where each type of version 4 or 5 starts in the message.
  std::vector<const std::byte*> new_heads_;
  bool has_complex_ = false;
};

}  // namespace

Datatype parse_datatype(Fields fields, const Limits& limits) {
  return TypeParser(std::move(fields), limits).parse();
}

OpaqueType to_opaque_type(const Datatype& type) {
  std::string name = type.name;
  if (!type.numpy_descr.empty()) name.append(descr_marker).append(type.numpy_descr);
  if (!type.message.empty()) name.append(message_marker).append(to_hex(bytes_of(type.message)));
  return {std::string(format_id), std::move(name), type.item_size};
}

std::optional<std::string> message_of(const OpaqueType& type) {
  const std::size_t marker = type.name.rfind(message_marker);
  if (type.format != format_id || marker == std::string::npos) return std::nullopt;
  std::vector<std::uint8_t> bytes;
  for (std::size_t at = marker + message_marker.size(); at + 2 <= type.name.size(); at += 2)
    std::from_chars(&type.name[at], &type.name[at + 2], bytes.emplace_back(), 16);
  // The name may come from an untrusted file of another format, so it is accepted only if parsing
  // its message gives back the very same message and size.
  try {
    Datatype parsed = parse_datatype({Buffer(std::move(bytes)), {}, "a datatype"}, {});
    if (!parsed.message.empty() && parsed.item_size == type.item_size &&
        to_hex(bytes_of(parsed.message)) == type.name.substr(marker + message_marker.size()))
      return std::move(parsed.message);
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

Dataspace parse_dataspace(Fields fields) {
  const std::uint64_t version = fields.version(1, 2);
  Dataspace space{.shape = Shape(fields.u8())};
  const bool has_maximum = (fields.u8() & 1) != 0;
  if (version == 1) {
    fields.take(5);
  } else if (fields.read<SpaceClass>() == SpaceClass::null) {
    return {{0}, {0}, true};
  }
  for (std::uint64_t& length : space.shape) length = fields.length();
  space.maximum = space.shape;
  if (has_maximum) std::ranges::generate(space.maximum, [&] { return fields.maximum_length(); });
  return space;
}

Shape item_shape(const Dataspace& space, const Datatype& type) {
  Shape shape = space.shape;
  shape.insert(shape.end(), type.axes.begin(), type.axes.end());
  return shape;
}

}  // namespace tenfold::formats::hdf5
