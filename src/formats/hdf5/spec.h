/// The numbers and names of the HDF5 file format that both reading and writing need.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace tenfold::formats::hdf5 {

constexpr std::string_view format_id = "hdf5";
constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";

/// A byte offset from the start of the superblock.
using Address = std::uint64_t;
/// All ones: the address of what has not been allocated, and the length of an unlimited axis.
constexpr std::uint64_t undefined = ~std::uint64_t{0};

constexpr std::uint64_t checksum_size = 4;

/// The bytes in a file's addresses and in its lengths. Tenfold writes the defaults.
struct Widths {
  std::uint64_t address = 8;
  std::uint64_t length = 8;
};

/// The bytes in a field that is just wide enough for `most`.
constexpr std::uint64_t width_for(std::uint64_t most) {
  return static_cast<std::uint64_t>(63 - std::countl_zero(most | 1)) / 8 + 1;
}

/// Whether a link may have this name: not empty, not ".", and with no "/" or NUL.
constexpr bool is_link_name(std::string_view name) {
  return !name.empty() && name != "." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

enum class MessageType : std::uint16_t {
  nil = 0x00,
  dataspace = 0x01,
  link_info = 0x02,
  datatype = 0x03,
  old_fill_value = 0x04,
  fill_value = 0x05,
  link = 0x06,
  external_files = 0x07,
  layout = 0x08,
  group_info = 0x0a,
  filter_pipeline = 0x0b,
  attribute = 0x0c,
  shared_message_table = 0x0f,
  continuation = 0x10,
  symbol_table = 0x11,
  attribute_info = 0x15,
  reference_count = 0x16,
  cache_image = 0x18,
};

/// The flags of a version 2 object header.
namespace header_flags {
constexpr unsigned size_width = 0x03, attribute_order = 0x04, phase_change = 0x10, times = 0x20;
}
/// The flags of a link message.
namespace link_flags {
constexpr unsigned name_width = 0x03, order = 0x04, type = 0x08, charset = 0x10;
}
/// The creation order flags of the link info and attribute info messages.
namespace order_flags {
constexpr unsigned tracked = 0x01, indexed = 0x02;
}

namespace filter_ids {
constexpr std::uint64_t deflate = 1, shuffle = 2, fletcher32 = 3;
}

enum class TypeClass : std::uint8_t {
  fixed_point,
  floating_point,
  time,
  string,
  bit_field,
  opaque,
  compound,
  reference,
  enumerated,
  variable_length,
  array,
  complex,
};

enum class SpaceClass : std::uint8_t { scalar, simple, null };
enum class LayoutClass : std::uint8_t { compact, contiguous, chunked, virtual_ };
enum class HeapIdType : std::uint8_t { managed, huge, tiny };

/// What a version 2 B-tree holds.
enum class RecordType : std::uint8_t {
  huge_object = 1,
  link_name = 5,
  link_order = 6,
  attribute_name = 8,
  chunk = 10,
  filtered_chunk = 11,
};

/// The bytes in the fractal heap ID of a link, and of an attribute.
constexpr std::uint64_t link_id_size = 7;
constexpr std::uint64_t attribute_id_size = 8;

/// Keras stores bfloat16 as two opaque bytes, and names the type in this attribute.
constexpr std::string_view keras_dtype_key = "dtype";

}  // namespace tenfold::formats::hdf5
