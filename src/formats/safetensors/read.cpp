// The header is a JSON object that maps each tensor's name to its dtype, shape and byte range, and
// may have a map of strings under `__metadata__`. It is parsed in one pass with simdjson's
// on-demand API, so no tree is built. The ranges are checked together at the end, since they must
// cover the rest of the file with no gap or overlap.

#include <simdjson.h>

#include <algorithm>
#include <tuple>

#include "codecs/json.h"
#include "core/checked.h"
#include "core/cursor.h"
#include "core/dtype.h"
#include "formats/safetensors/safetensors.h"
#include "formats/safetensors/spec.h"
#include "io/deferred.h"
#include "io/source.h"
#include "model/dense_tensors.h"

namespace tenfold::formats::safetensors {
namespace {

namespace json = simdjson::ondemand;

/// Where a tensor's bytes are, and its position in the archive.
using DataOffsets = std::tuple<std::uint64_t, std::uint64_t, std::size_t>;

template <class T>
T expect(simdjson::simdjson_result<T> result, std::string_view rule) {
  T value{};
  const auto status = std::move(result).get(value);
  if (status == simdjson::SUCCESS) return value;
  if (status == simdjson::INCORRECT_TYPE || status == simdjson::NUMBER_OUT_OF_RANGE)
    reject("{}", rule);
  reject("the header is not valid JSON: {}", simdjson::error_message(status));
}

void read_numbers(json::value list, std::string_view rule, Shape& numbers) {
  numbers.clear();
  for (auto number : expect(list.get_array(), rule))
    numbers.push_back(expect(number.get_uint64(), rule));
}

Attributes read_metadata(json::value metadata) {
  if (expect(metadata.type(), "") == json::json_type::null) return {};
  constexpr std::string_view rule = "__metadata__ must map strings to strings";
  std::vector<Attributes::Entry> entries;
  for (auto field : expect(metadata.get_object(), rule)) {
    const std::string_view key = expect(field.unescaped_key(), rule);
    json::value value = expect(field.value(), rule);
    if (expect(value.type(), rule) == json::json_type::string) {
      entries.emplace_back(key, expect(value.get_string(), rule));
      continue;
    }
    // The format allows only strings, but some writers put numbers here. They are kept as written.
    const std::string_view text = expect(simdjson::to_json_string(value), rule);
    codecs::parse_json(text, Limits().max_nesting);
    entries.emplace_back(key, text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
  }
  return Attributes(std::move(entries));
}

enum class Key : std::uint8_t { dtype, shape, data_offsets, other };

template <class Test>
Key key_where(const Test& is) {
  if (is("dtype")) return Key::dtype;
  if (is("shape")) return Key::shape;
  return is("data_offsets") ? Key::data_offsets : Key::other;
}

/// The key of a field in a description. Only one that is written with escapes has to be copied.
Key key_of(simdjson::simdjson_result<json::field>& field) {
  const json::raw_json_string raw = expect(field.key(), "");
  const Key key = key_where([&](std::string_view name) { return raw.unsafe_is_equal(name); });
  if (key != Key::other) return key;
  const std::string_view text = expect(field.unescaped_key(), "");
  return key_where([&](std::string_view name) { return text == name; });
}

/// One tensor's description. It is reused, so that its lists are allocated once.
struct Entry {
  std::string_view dtype;
  Shape shape;
  Shape offsets;

  void read(json::value description) {
    constexpr std::string_view offsets_rule =
        "its data_offsets must be a begin and an end, in that order";
    bool has_dtype = false;
    bool has_shape = false;
    bool has_offsets = false;
    const auto mark_seen = [](bool& seen) {
      if (std::exchange(seen, true)) reject("its description has a field twice");
    };
    for (auto field : expect(description.get_object(), "its description must be an object")) {
      const Key key = key_of(field);
      json::value value = expect(field.value(), "");
      if (key == Key::dtype) {
        mark_seen(has_dtype);
        dtype = expect(value.get_string(), "its dtype must be a string");
      } else if (key == Key::shape) {
        mark_seen(has_shape);
        read_numbers(value, "its shape must be a list of whole numbers", shape);
      } else if (key == Key::data_offsets) {
        mark_seen(has_offsets);
        read_numbers(value, offsets_rule, offsets);
      }
    }
    if (!has_dtype || !has_shape || !has_offsets)
      reject("its description needs a dtype, a shape and data_offsets");
    if (offsets.size() != 2 || offsets[1] < offsets[0]) reject("{}", offsets_rule);
  }
};

/// Makes the tensors over the file's data.
class Describer {
 public:
  Describer(const SourcePtr& data, std::size_t expected)
      : data_size_(data->size()), range_(io::range_maker(data, expected)), tensors_(expected) {}

  /// A range past the file's end gets a placeholder source, and `check_tiling` rejects the file
  /// once the whole header is read.
  Tensor describe(const Entry& entry) {
    const auto& [dtype, shape, offsets] = entry;
    const std::uint64_t size = offsets[1] - offsets[0];
    Part part{.source = fits(offsets[0], size, data_size_) ? range_(offsets[0], size)
                                                           : io::deferred(size, {})};
    if (const auto* type = std::ranges::find(type_names, dtype, &TypeName::name);
        type != type_names.end()) {
      part.dtype = type->dtype;
    } else {
      part.dtype = DType::opaque;
      part.opaque = std::make_shared<OpaqueType>(std::string(format_id), std::string(dtype));
    }
    Tensor tensor = tensors_.make(shape, std::move(part));
    if (bits_in_last_byte(tensor.dtype(), tensor.size()) != 0)
      reject("{} elements of {} do not fill whole bytes", tensor.size(), dtype);
    return tensor;
  }

 private:
  std::uint64_t data_size_;
  std::function<SourcePtr(std::uint64_t, std::uint64_t)> range_;
  DenseTensors tensors_;
};

/// The tensors must cover the data exactly, so that a file cannot carry anything unlisted.
void check_tiling(std::vector<DataOffsets> extents, const Archive& archive,
                  std::uint64_t data_start, std::uint64_t file_size) {
  if (!std::ranges::is_sorted(extents)) std::ranges::sort(extents);
  std::uint64_t covered = 0;
  for (const auto& [begin, end, position] : extents) {
    if (begin != covered) {
      throw Error(
          ErrorKind::invalid_file,
          fmt::format("its data begins at {}, but the data before it ends at {}; tensors may "
                      "neither overlap nor leave gaps",
                      begin, covered))
          .in_tensor(std::span(archive.begin(), archive.end())[position].name);
    }
    covered = end;
  }
  const std::uint64_t expected = checked_add(data_start, covered);
  if (expected > file_size) reject_truncated(file_size, expected);
  if (expected < file_size) reject("{} bytes follow the last tensor", file_size - expected);
}

}  // namespace

bool detect(const InputFile& file) {
  if (file.head().size() <= length_size) return false;
  Cursor head(file.head(), "the header");
  const auto length = head.read<std::uint64_t>();
  const std::string_view text = as_text(head.rest());
  const auto first = text.find_first_not_of(" \t\r\n");
  return length >= 2 && length >> 32 == 0 && first != std::string_view::npos && text[first] == '{';
}

Archive read(const InputFile& file) {
  const ByteSource& source = *file.source();
  const auto length =
      Cursor(file.read_header(source, 0, length_size).bytes(), "the header").read<std::uint64_t>();
  const std::uint64_t data_start = checked_add(length_size, length);
  const Buffer header = file.read_header(source, length_size, length, simdjson::SIMDJSON_PADDING);
  const SourcePtr data = io::subrange(file.source(), data_start, source.size() - data_start);

  json::parser parser;
  json::document document =
      expect(parser.iterate(as_text(header.bytes()).data(), length, header.size()), "");
  Archive archive;
  std::vector<DataOffsets> extents;
  constexpr std::uint64_t usual_entry_size = 90;
  archive.reserve(length / usual_entry_size);
  extents.reserve(length / usual_entry_size);
  Describer describer(data, length / usual_entry_size);
  Entry entry;
  bool has_metadata = false;
  // Adding a name waits for memory. Those that are added in a batch wait together.
  constexpr std::size_t batch_size = 64;
  std::vector<Archive::Entry> batch;
  const auto add_batch = [&] {
    for (auto& [name, tensor] : batch) file.add(archive, std::move(name), std::move(tensor));
    batch.clear();
  };
  for (auto field : expect(document.get_object(), "the header must be a JSON object")) {
    const std::string_view name = expect(field.unescaped_key(), "");
    const json::value value = expect(field.value(), "");
    if (name != metadata_key) {
      batch.push_back({std::string(name), in_tensor(name, [&] {
                         entry.read(value);
                         return describer.describe(entry);
                       })});
      if (batch.size() == batch_size) add_batch();
      extents.emplace_back(entry.offsets[0], entry.offsets[1], extents.size());
    } else if (std::exchange(has_metadata, true)) {
      reject("__metadata__ comes twice");
    } else {
      archive.metadata() = read_metadata(value);
    }
  }
  add_batch();
  if (document.current_location().error() == simdjson::SUCCESS)
    reject("the header is not valid JSON: something follows it");
  if (const std::span<const Attributes::Entry> entries(archive.metadata());
      !entries.empty() && entries.back() == Attributes::Entry("format", "pt") &&
      is_only_bookkeeping(entries.first(entries.size() - 1)))
    archive.metadata().erase("format");
  check_tiling(std::move(extents), archive, data_start, source.size());
  return archive;
}

}  // namespace tenfold::formats::safetensors
