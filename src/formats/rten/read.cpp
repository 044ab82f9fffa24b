// A version 1 file is one FlatBuffer. Version 2 adds a header with the offsets of the FlatBuffer
// and of a section of tensor data. The tensors are the graph's constant nodes, including those in
// the subgraphs of If and Loop, and each has its data inline or at an offset in that section. We
// use few of the schema's fields, so they are read by id, with no generated code, and each is
// verified as it is reached.

#include <flatbuffers/flatbuffers.h>

#include <array>

#include "core/checked.h"
#include "core/cursor.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "formats/rten/rten.h"
#include "io/deferred.h"
#include "io/memory.h"
#include "io/source.h"
#include "model/payload.h"

namespace tenfold::formats::rten {
namespace {

using flatbuffers::Table;
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

constexpr std::string_view magic = "RTEN";
constexpr std::uint64_t header_size = 32;

// Field ids and union tags of RTen's schema.
constexpr unsigned model_version = 0, model_graph = 1, model_metadata = 2;
constexpr unsigned graph_nodes = 0;
constexpr unsigned node_name = 0, node_tag = 1, node_data = 2;
constexpr unsigned constant_shape = 0, constant_tag = 1, constant_data = 2, constant_dtype = 3,
                   constant_offset = 4;
constexpr unsigned operator_tag = 1, operator_attrs = 2;
constexpr std::uint8_t operator_node = 1, constant_node = 2, if_attrs = 39, loop_attrs = 49;

constexpr std::array metadata_keys{"onnx_hash",       "description",      "license", "commit",
                                   "code_repository", "model_repository", "run_id",  "run_url"};
/// The first is indexed by ConstantDataType, and the second by the union tag of inline data minus
/// one. The two orders differ.
constexpr std::array section_types{DType::int32, DType::float32, DType::int8, DType::uint8};
constexpr std::array inline_types{DType::float32, DType::int32, DType::int8, DType::uint8};

/// Reads fields by id, and verifies each before it is used.
class Fields {
 public:
  explicit Fields(std::span<const std::byte> bytes)
      : start_(reinterpret_cast<const std::uint8_t*>(bytes.data())),
        verifier_(start_, bytes.size(), 64, static_cast<flatbuffers::uoffset_t>(bytes.size() / 4)) {
  }

  const Table& root() {
    return enter(reinterpret_cast<const Table*>(start_ + ensure(verifier_.VerifyOffset(0))));
  }

  const Table& enter(const Table* table) {
    ensure(table != nullptr && table->VerifyTableStart(verifier_) && verifier_.EndTable());
    return *table;
  }

  template <class T>
  std::optional<T> scalar(const Table& table, unsigned id) {
    if (!table.CheckField(slot(id))) return std::nullopt;
    ensure(table.VerifyField<T>(verifier_, slot(id), sizeof(T)));
    return table.GetField<T>(slot(id), 0);
  }

  /// Null if the field is absent.
  template <class T>
  const T* pointer(const Table& table, unsigned id) {
    ensure(table.VerifyOffset(verifier_, slot(id)));
    const T* found = table.GetPointer<const T*>(slot(id));
    if constexpr (!std::is_same_v<T, Table>) ensure(verifier_.VerifyVector(found));
    return found;
  }

  const Table& table(const Table& parent, unsigned id) { return enter(pointer<Table>(parent, id)); }

  std::string text(const Table& table, unsigned id) {
    const auto* found = pointer<flatbuffers::Vector<char>>(table, id);
    return found == nullptr ? "" : std::string(found->data(), found->size());
  }

  std::uint64_t offset_of(const std::uint8_t* address) const {
    return static_cast<std::uint64_t>(address - start_);
  }

 private:
  static flatbuffers::voffset_t slot(unsigned id) {
    return static_cast<flatbuffers::voffset_t>(4 + 2 * id);
  }

  template <class T>
  static T ensure(T verified) {
    if (!verified)
      reject("the model's FlatBuffer is damaged or truncated; an incomplete download?");
    return verified;
  }

  const std::uint8_t* start_;
  flatbuffers::Verifier verifier_;
};

class GraphReader {
 public:
  GraphReader(const InputFile& file, SourcePtr model, std::optional<std::uint64_t> data_offset)
      : file_(file),
        model_(std::move(model)),
        bytes_(bytes_of_model()),
        fields_(bytes_.bytes()),
        data_offset_(data_offset) {}

  Archive read() {
    const Table& model = fields_.root();
    if (const auto version = fields_.scalar<std::int32_t>(model, model_version).value_or(0);
        version != 1) {
      fail(ErrorKind::unsupported, "RTen schema version {} is unknown", version);
    }
    read_graph(fields_.table(model, model_graph), "", 0);
    if (const auto* metadata = fields_.pointer<Table>(model, model_metadata)) {
      for (unsigned id = 0; id < metadata_keys.size(); ++id) {
        if (std::string text = fields_.text(fields_.enter(metadata), id); !text.empty())
          archive_.metadata().set(metadata_keys.at(id), std::move(text));
      }
    }
    return std::move(archive_);
  }

 private:
  /// Returns the FlatBuffer's bytes, mapped if possible, since in version 1 they include the
  /// weights.
  Buffer bytes_of_model() const {
    if (model_->size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
      reject("the model's FlatBuffer has more than 2 GiB");
    const auto view = model_->view();
    if (view && io::is_aligned(view->data(), 8)) return *view;
    return view ? Buffer::copy_of(view->bytes()) : file_.read_header(*model_, 0, model_->size());
  }

  void read_graph(const Table& graph, const std::string& scope, std::uint64_t depth) {
    if (depth > file_.limits().max_nesting)
      fail(ErrorKind::limit, "subgraphs are nested deeper than {} levels", depth - 1);
    const auto* nodes = fields_.pointer<Tables>(graph, graph_nodes);
    for (unsigned i = 0; nodes != nullptr && i < nodes->size(); ++i) {
      const Table& node = fields_.enter(nodes->Get(i));
      std::string name = fields_.text(node, node_name);
      if (name.empty() || archive_.contains(scope + name))
        name += fmt::format("{}node_{}", name.empty() ? "" : "/", i);
      name.insert(0, scope);
      const auto kind = fields_.scalar<std::uint8_t>(node, node_tag);
      if (kind == constant_node) {
        file_.add(archive_, name,
                  in_tensor(name, [&] { return read_constant(fields_.table(node, node_data)); }));
      } else if (kind == operator_node) {
        read_subgraphs(fields_.table(node, node_data), name, depth + 1);
      }
    }
  }

  void read_subgraphs(const Table& node, const std::string& name, std::uint64_t depth) {
    const auto kind = fields_.scalar<std::uint8_t>(node, operator_tag);
    if (kind != if_attrs && kind != loop_attrs) return;
    const Table& attrs = fields_.table(node, operator_attrs);
    unsigned id = 0;
    for (const char* branch :
         kind == if_attrs ? std::vector{"then_branch", "else_branch"} : std::vector{"body"}) {
      if (const auto* graph = fields_.pointer<Table>(attrs, id++))
        read_graph(fields_.enter(graph), fmt::format("{}/{}/", name, branch), depth);
    }
  }

  Tensor read_constant(const Table& constant) {
    const auto* lengths =
        fields_.pointer<flatbuffers::Vector<std::uint32_t>>(constant, constant_shape);
    if (lengths == nullptr) reject("it has no shape");
    const Shape shape(lengths->begin(), lengths->end());
    const auto offset = fields_.scalar<std::uint64_t>(constant, constant_offset);
    return {shape,
            offset ? in_section(constant, *offset, element_count(shape)) : in_line(constant)};
  }

  Part in_section(const Table& constant, std::uint64_t offset, std::uint64_t count) {
    const auto code = fields_.scalar<std::uint16_t>(constant, constant_dtype);
    if (!data_offset_ || !code) reject("it has a data offset, but no dtype or no data section");
    if (*code >= section_types.size()) return unknown(fmt::format("dtype {}", *code));
    const DType dtype = section_types.at(*code);
    const std::uint64_t begin = checked_add(*data_offset_, offset);
    const std::uint64_t end = checked_add(begin, packed_size(dtype, count));
    if (end > file_.source()->size()) reject_truncated(file_.source()->size(), end);
    return {.dtype = dtype, .source = io::subrange(file_.source(), begin, end - begin)};
  }

  Part in_line(const Table& constant) {
    const unsigned tag = fields_.scalar<std::uint8_t>(constant, constant_tag).value_or(0);
    if (tag == 0) reject("it has no data");
    if (tag > inline_types.size()) return unknown(fmt::format("inline data {}", tag));
    // This verifies the vector as if its elements were bytes. `subrange` checks its real size.
    const auto* data = fields_.pointer<flatbuffers::Vector<std::uint8_t>>(
        fields_.table(constant, constant_data), 0);
    if (data == nullptr) reject("it has no data");
    const DType dtype = inline_types.at(tag - 1);
    return {.dtype = dtype,
            .source = io::subrange(model_, fields_.offset_of(data->Data()),
                                   packed_size(dtype, data->size()))};
  }

  /// Returns an opaque part that throws when it is read, since an unknown type has no known size.
  static Part unknown(const std::string& type) {
    const auto refuse = [type]() -> SourcePtr {
      fail(ErrorKind::unsupported, "its RTen {} is unknown", type);
    };
    return {.dtype = DType::opaque,
            .source = io::deferred(1, refuse),
            .opaque = std::make_shared<OpaqueType>("rten", type)};
  }

  const InputFile& file_;
  SourcePtr model_;
  Buffer bytes_;
  Fields fields_;
  std::optional<std::uint64_t> data_offset_;
  Archive archive_;
};

Archive read_version_2(const InputFile& file) {
  const Buffer bytes = file.read_header(*file.source(), 0, header_size);
  Cursor header(bytes.bytes().subspan(magic.size()), "the header");
  if (const auto version = header.read<std::uint32_t>(); version != 2)
    fail(ErrorKind::unsupported, "RTen version {} is unknown", version);
  const auto [model_offset, model_size, data_offset] = header.read<std::array<std::uint64_t, 3>>();
  const std::uint64_t end = std::max(checked_add(model_offset, model_size), data_offset);
  if (model_offset < header_size || data_offset < header_size)
    reject("a section starts inside the header");
  if (end > file.source()->size()) reject_truncated(file.source()->size(), end);
  return GraphReader(file, io::subrange(file.source(), model_offset, model_size), data_offset)
      .read();
}

}  // namespace

bool detect(const InputFile& file) {
  if (as_text(file.head()).starts_with(magic)) return true;
  // Version 1 has no magic number, so look for a root table near the start that has a graph and a
  // schema version of 1. Its vtable may be shared with another table, and so be anywhere in the
  // file.
  if (file.head().size() < 4) return false;
  const auto root = Cursor(file.head(), "").read<std::uint32_t>();
  if (root == 0 || root % 4 != 0 || !fits(root, 12, file.head().size())) return false;
  const auto places = static_cast<std::uint64_t>(
      std::int64_t{root} - Cursor(file.head().subspan(root), "").read<std::int32_t>());
  std::array<std::uint16_t, 4> slots{};
  if (!fits(places, sizeof slots, file.source()->size())) return false;
  file.source()->read(places, std::as_writable_bytes(std::span(slots)));
  const std::uint16_t version = slots[2 + model_version];
  return slots[0] >= sizeof slots && version != 0 && slots[2 + model_graph] != 0 &&
         fits(root + version, 4, file.head().size()) &&
         Cursor(file.head().subspan(root + version), "").read<std::int32_t>() == 1;
}

Archive read(const InputFile& file) {
  Archive archive = as_text(file.head()).starts_with(magic)
                        ? read_version_2(file)
                        : GraphReader(file, file.source(), {}).read();
  auto graph = std::make_shared<Payload>();
  graph->description = "the RTen graph";
  archive.set_payload(std::move(graph));
  return archive;
}

}  // namespace tenfold::formats::rten
