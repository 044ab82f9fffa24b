#include <simdjson.h>

#include <algorithm>
#include <tuple>

#include "core/checked.h"
#include "core/cursor.h"
#include "core/dtype.h"
#include "formats/safetensors/safetensors.h"
#include "formats/safetensors/spec.h"
#include "io/source.h"

namespace tenfold::formats::safetensors {
namespace {

namespace dom = simdjson::dom;

struct Entry {
  std::string_view name;
  std::string_view dtype{};
  Shape shape{};
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

template <class T, class Element>
T expect(Element element, std::string_view rule) {
  T value{};
  if (element.get(value) != simdjson::SUCCESS) reject("{}", rule);
  return value;
}

Entry read_entry(std::string_view name, dom::element description) {
  Entry entry{name};
  unsigned seen = 0;
  const auto once = [&](unsigned field) {
    if ((std::exchange(seen, seen | field) & field) != 0)
      reject("its description has a field twice");
  };
  for (const auto [key, value] :
       expect<dom::object>(description, "its description must be an object")) {
    if (key == "dtype") {
      once(1);
      entry.dtype = expect<std::string_view>(value, "its dtype must be a string");
    } else if (key == "shape") {
      once(2);
      constexpr std::string_view rule = "its shape must be a list of whole numbers";
      const auto lengths = expect<dom::array>(value, rule);
      entry.shape.reserve(lengths.size());
      for (const auto length : lengths) entry.shape.push_back(expect<std::uint64_t>(length, rule));
    } else if (key == "data_offsets") {
      once(4);
      constexpr std::string_view rule =
          "its data_offsets must be a begin and an end, in that order";
      const auto offsets = expect<dom::array>(value, rule);
      entry.begin = expect<std::uint64_t>(offsets.at(0), rule);
      entry.end = expect<std::uint64_t>(offsets.at(1), rule);
      if (offsets.size() != 2 || entry.end < entry.begin) reject("{}", rule);
    }
  }
  if (seen != 7) reject("its description needs a dtype, a shape and data_offsets");
  return entry;
}

Attributes read_metadata(dom::element metadata) {
  if (metadata.is_null()) return {};
  constexpr std::string_view rule = "__metadata__ must map strings to strings";
  std::vector<Attributes::Entry> entries;
  for (const auto [key, value] : expect<dom::object>(metadata, rule)) {
    entries.emplace_back(key, expect<std::string_view>(value, rule));
  }
  return Attributes(std::move(entries));
}

/// The tensors must cover the data exactly, so that a file cannot carry anything unlisted.
void check_tiling(const std::vector<Entry>& entries, std::uint64_t data_start,
                  std::uint64_t file_size) {
  std::vector<std::tuple<std::uint64_t, std::uint64_t, const Entry*>> ranges;
  ranges.reserve(entries.size());
  for (const Entry& entry : entries) ranges.emplace_back(entry.begin, entry.end, &entry);
  if (!std::ranges::is_sorted(ranges)) std::ranges::sort(ranges);
  std::uint64_t covered = 0;
  for (const auto& [begin, end, entry] : ranges) {
    if (begin != covered) {
      throw Error(
          ErrorKind::invalid_file,
          fmt::format("its data begins at {}, but the data before it ends at {}; tensors may "
                      "neither overlap nor leave gaps",
                      begin, covered))
          .in_tensor(entry->name);
    }
    covered = end;
  }
  const std::uint64_t expected = checked_add(data_start, covered);
  if (expected > file_size) reject_truncated(file_size, expected);
  if (expected < file_size) reject("{} bytes follow the last tensor", file_size - expected);
}

Tensor describe(Entry& entry, const SourcePtr& file, std::uint64_t data_start) {
  Part part{.source = io::subrange(file, data_start + entry.begin, entry.end - entry.begin)};
  if (const auto* type = std::ranges::find(type_names, entry.dtype, &TypeName::name);
      type != type_names.end()) {
    part.dtype = type->dtype;
  } else {
    part.dtype = DType::opaque;
    part.opaque = std::make_shared<OpaqueType>(std::string(format_id), std::string(entry.dtype));
  }
  Tensor tensor(std::move(entry.shape), std::move(part));
  if (bits_in_last_byte(tensor.dtype(), tensor.size()) != 0) {
    reject("{} elements of {} do not fill whole bytes", tensor.size(), entry.dtype);
  }
  return tensor;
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
  const Buffer header = file.read_header(source, length_size, length);

  dom::parser parser;
  dom::element root;
  auto status = parser.allocate(
      header.size(), std::min<std::uint64_t>(file.limits().max_nesting, header.size()) + 1);
  if (status == simdjson::SUCCESS)
    status = parser.parse(as_text(header.bytes()).data(), header.size()).get(root);
  if (status == simdjson::DEPTH_ERROR)
    fail(ErrorKind::limit, "the header is nested deeper than {} levels", file.limits().max_nesting);
  if (status != simdjson::SUCCESS)
    reject("the header is not valid JSON: {}", simdjson::error_message(status));

  Archive archive;
  std::vector<Entry> entries;
  bool has_metadata = false;
  for (const auto field : expect<dom::object>(root, "the header must be a JSON object")) {
    if (field.key != metadata_key) {
      entries.push_back(in_tensor(field.key, [&] { return read_entry(field.key, field.value); }));
    } else if (std::exchange(has_metadata, true)) {
      reject("__metadata__ comes twice");
    } else {
      archive.metadata() = read_metadata(field.value);
    }
  }
  check_tiling(entries, length_size + length, source.size());
  for (Entry& entry : entries) {
    file.add(archive, std::string(entry.name), in_tensor(entry.name, [&] {
               return describe(entry, file.source(), length_size + length);
             }));
  }
  return archive;
}

}  // namespace tenfold::formats::safetensors
