// An array is an extension value that holds its shape, its dtype's name and its bytes. An array of
// over 1 GiB is a dict instead, with its shape and the flat chunks that it was cut into.
#include "codecs/msgpack.h"
#include "core/checked.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/shape.h"
#include "core/text.h"
#include "formats/flax/flax.h"
#include "io/source.h"
#include "model/tree_builder.h"
#include "transforms/concatenate.h"
#include "transforms/elements.h"

namespace tenfold::formats::flax {
namespace {

using codecs::msgpack::Header;
using Kind = Header::Kind;

enum Extension : std::uint8_t { array_extension = 1, complex_extension = 2, scalar_extension = 3 };

/// The elements of an array. A type of fewer bits takes a whole byte.
struct Elements {
  DType dtype;
  Shape shape;
  SourcePtr bytes;
};

class Parser {
 public:
  explicit Parser(const InputFile& file)
      : file_(file),
        in_(*file.source(), 0, file.limits().max_header_bytes),
        bytes_left_(file.limits().max_header_bytes) {}

  Archive read() && {
    Node tree = read_value(next(), "", 0);
    if (in_.left() != 0) reject("{} follow the end of the msgpack", format_size(in_.left()));
    if (archive_.empty()) reject("this is msgpack with no arrays in it");
    set_tree(archive_, std::move(tree));
    return std::move(archive_);
  }

 private:
  Header next() { return codecs::msgpack::read_header(in_); }

  /// The size of the next value, which must be of this kind.
  std::uint64_t expect(Kind kind) {
    const Header header = next();
    if (header.kind != kind) reject("it is not an array as Flax writes one");
    return header.size;
  }

  std::string read_text() { return std::string(as_text(in_.take(expect(Kind::text)))); }

  Node read_value(const Header& header, const std::string& path, std::uint64_t depth) {
    if (depth > file_.limits().max_nesting)
      fail(ErrorKind::limit, "the checkpoint is nested deeper than {} levels", depth - 1);
    if (sizeof(Node) + path.size() > bytes_left_)
      fail(ErrorKind::limit,
           "its names and values take more bytes than a header may; the limit is {}",
           file_.limits().max_header_bytes);
    bytes_left_ -= sizeof(Node) + path.size();
    switch (header.kind) {
      case Kind::scalar:
        return Node::of(header.value);
      case Kind::text:
        return Node::of(as_text(in_.take(header.size)));
      case Kind::bytes: {
        const auto bytes = in_.take(header.size);
        return Node::of(Value::Bytes(bytes.begin(), bytes.end()));
      }
      case Kind::extension:
        return in_tensor(name_at(path), [&] { return read_extension(header, name_at(path)); });
      default:
        return read_container(header, path, depth);
    }
  }

  /// `path` has a dot before each key.
  std::string name_at(const std::string& path) const {
    return path.empty() ? file_.stem() : path.substr(1);
  }

  Node read_container(const Header& header, const std::string& path, std::uint64_t depth) {
    Node node{header.kind == Kind::map ? Node::Kind::dict : Node::Kind::list};
    for (std::uint64_t i = 0; i < header.size; ++i) {
      std::string key = std::to_string(i);
      if (header.kind == Kind::map) {
        const Header of_key = next();
        if (of_key.kind > Kind::bytes) reject("a key of its dict is neither text nor a number");
        key = name_of_key(node.items.emplace_back(read_value(of_key, "", depth)));
      }
      if (key == "__msgpack_chunked_array__" && i == 0 && header.size == 3)
        return in_tensor(name_at(path), [&] { return add(name_at(path), read_chunked()); });
      node.items.push_back(read_value(next(), fmt::format("{}.{}", path, key), depth + 1));
    }
    return node;
  }

  Node read_extension(const Header& header, const std::string& name) {
    if (header.value.as_int() != complex_extension) return add(name, read_array(header));
    if (expect(Kind::array) != 2) reject("it is not a complex number as Flax writes one");
    return {Node::Kind::complex,
            {Node::of(next().value.as_double()), Node::of(next().value.as_double())}};
  }

  Elements read_array(const Header& header) {
    if (header.kind != Kind::extension) reject("its chunks are not arrays");
    if (const std::int64_t type = header.value.as_int();
        type != array_extension && type != scalar_extension)
      fail(ErrorKind::unsupported, "its msgpack extension {} is not one of Flax's", type);
    const std::uint64_t end = in_.position() + header.size;
    if (expect(Kind::array) != 3) reject("it is not an array as Flax writes one");
    Shape shape;
    for (const std::uint64_t rank = expect(Kind::array); shape.size() < rank;)
      shape.push_back(next().value.as_uint());
    const std::string type = read_text();
    const auto dtype = dtype_named(type);
    if (!dtype || !is_numeric(*dtype))
      fail(ErrorKind::unsupported, "its dtype {} is not supported", quote(type));
    const std::uint64_t size = expect(Kind::bytes);
    const std::uint64_t offset = in_.position();
    if (offset + size != end) reject("its bytes do not end where it does");
    in_.skip(size);
    return {*dtype, std::move(shape), io::subrange(file_.source(), offset, size)};
  }

  /// The shape and the chunks are each a dict whose keys count from "0".
  Elements read_chunked() {
    const auto for_each_item = [&](std::string_view key, const auto& take) {
      if (read_text() != key) reject("it is not a chunked array as Flax writes one");
      for (std::uint64_t i = 0, count = expect(Kind::map); i < count; ++i) {
        if (read_text() != std::to_string(i)) reject("its {} are out of order", key);
        take(next());
      }
    };
    next();  // The value of the marker.
    Elements whole{DType::uint8, {}, nullptr};
    std::vector<SourcePtr> chunks;
    for_each_item("shape",
                  [&](const Header& length) { whole.shape.push_back(length.value.as_uint()); });
    for_each_item("chunks", [&](const Header& header) {
      const Elements chunk = read_array(header);
      if (!chunks.empty() && chunk.dtype != whole.dtype) reject("its chunks differ in type");
      whole.dtype = chunk.dtype;
      chunks.push_back(chunk.bytes);
    });
    whole.bytes = transforms::concatenate(std::move(chunks));
    return whole;
  }

  Node add(const std::string& name, const Elements& array) {
    const std::uint64_t size = checked_mul(element_count(array.shape), item_size(array.dtype));
    if (array.bytes->size() != size)
      reject("it has {} bytes, but {} {} needs {}", array.bytes->size(), to_string(array.dtype),
             to_string(array.shape), size);
    file_.add(archive_, name,
              {array.shape,
               Part{.dtype = array.dtype, .source = transforms::pack(array.bytes, array.dtype)}});
    return tensor_node(name);
  }

  const InputFile& file_;
  io::Scanner in_;
  std::uint64_t bytes_left_;
  Archive archive_;
};

}  // namespace

bool detect(const InputFile& file) {
  // There is no magic number. A checkpoint starts as a dict does whose first key is text.
  const auto byte_at = [&](std::size_t i) {
    return i < file.head().size() ? static_cast<unsigned>(file.head()[i]) : 0;
  };
  const unsigned first = byte_at(0);
  if (file.name().extension() == ".msgpack") return first >= 0x80 && first < 0xe0;
  const unsigned key = byte_at(first == 0xde ? 3 : 1);
  return ((first > 0x80 && first < 0x90) || first == 0xde) &&
         ((key > 0xa0 && key < 0xc0) || key == 0xd9);
}

Archive read(const InputFile& file) { return Parser(file).read(); }

}  // namespace tenfold::formats::flax
