// A header has a version, two counts, the metadata, and a record for each tensor: its name, its
// axes (fastest first, so they are reversed here), its ggml type and its offset in the data. It
// records no sizes. Those follow from the type, so a tensor of an unknown type becomes opaque and
// takes all the bytes up to the next one. The byte order is inferred from the version. A model may
// be split over several files, and opening the first reads them all.

#include <algorithm>
#include <set>

#include "core/checked.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "formats/gguf/fields.h"
#include "formats/gguf/gguf.h"
#include "formats/gguf/spec.h"
#include "formats/shards.h"
#include "io/source.h"
#include "layouts/ggml.h"
#include "transforms/elements.h"

namespace tenfold::formats::gguf {
namespace {

struct TensorInfo {
  std::string name;
  Shape shape{};
  std::uint32_t type = 0;
  std::uint64_t offset = 0;
};

TensorInfo read_info(FieldReader& fields) {
  TensorInfo info{fields.string()};
  for (auto left = fields.number<std::uint32_t>(); left > 0; --left)
    info.shape.push_back(fields.count());
  std::ranges::reverse(info.shape);
  info.type = fields.number<std::uint32_t>();
  info.offset = fields.number<std::uint64_t>();
  return info;
}

std::uint64_t alignment_of(const Attributes& metadata) {
  const Value* value = metadata.find(alignment_key);
  if (value == nullptr) return usual_alignment;
  if (value->kind() != Value::Kind::integer || value->as_double() < 1 ||
      value->as_uint() >> 32 != 0)
    reject("{} must be a uint32 above zero", alignment_key);
  return value->as_uint();
}

const BlockType* block_type(std::uint32_t id) {
  const auto* type = std::ranges::find(
      block_types, id, [](const BlockType& each) { return static_cast<std::uint32_t>(each.id); });
  return type == block_types.end() ? nullptr : type;
}

bool has_whole_rows(const TensorInfo& info, const BlockType& type) {
  return !info.shape.empty() && info.shape.back() % type.elements == 0;
}

/// The data section of one file. It finds the bytes of each tensor that the header lists.
class Data {
 public:
  Data(SourcePtr file, std::uint64_t start, std::uint64_t alignment, bool big_endian,
       const std::vector<TensorInfo>& infos)
      : file_(std::move(file)), start_(start), alignment_(alignment), big_endian_(big_endian) {
    offsets_.reserve(infos.size());
    for (const TensorInfo& info : infos) offsets_.push_back(checked_add(start, info.offset));
    std::ranges::sort(offsets_);
    for (const TensorInfo& info : infos) {
      if (in_tensor(info.name, [&] { return is_of_a_fork(info); })) foreign_ids_.insert(info.type);
    }
  }

  Tensor describe(TensorInfo& info) const {
    const std::uint64_t offset = start_ + info.offset;
    const std::uint64_t count = element_count(info.shape);
    if (const auto* plain = std::ranges::find(plain_types, info.type, &PlainType::id);
        plain != plain_types.end()) {
      const SourcePtr bytes = range(offset, packed_size(plain->dtype, count));
      return {std::move(info.shape), Part{.dtype = plain->dtype,
                                          .source = transforms::swap_bytes(
                                              bytes, big_endian_ ? item_size(plain->dtype) : 1)}};
    }
    const BlockType* type = block_type(info.type);
    if (type == nullptr || foreign_ids_.contains(info.type)) {
      return opaque(info,
                    range(offset, count == 0 ? 0 : std::max<std::uint64_t>(room_at(offset), 1)),
                    big_endian_ ? fmt::format(", {}", big_endian_mark) : "");
    }
    if (!has_whole_rows(info, *type))
      reject("its shape {} does not have rows of whole {} blocks of {}", to_string(info.shape),
             type->name, type->elements);
    const std::uint64_t size = checked_mul(count / type->elements, type->bytes);
    if (big_endian_ && has_byte_order(*type)) {
      return opaque(info, range(offset, size),
                    fmt::format(", {} {}: some writers swap its scales and some do not",
                                big_endian_mark, type->name));
    }
    return block_tensor(*type, std::move(info.shape), range(offset, size));
  }

 private:
  /// Whether the tensor's size shows that its type id means something else in this file. Forks of
  /// ggml use the newest ids for other types, and the gguf package gives Q8_1 another size. One
  /// such tensor makes all those with its id opaque, since padding can hide the mismatch in a small
  /// one.
  bool is_of_a_fork(const TensorInfo& info) const {
    const BlockType* type = block_type(info.type);
    if (type == nullptr || (type->id < BlockId::q1_0 && type->id != BlockId::q8_1)) return false;
    const std::uint64_t count = element_count(info.shape);
    if (count == 0 || !has_whole_rows(info, *type)) return count != 0;
    const std::uint64_t offset = start_ + info.offset;
    const std::uint64_t size = checked_mul(count / type->elements, type->bytes);
    // If the last tensor lacks room, take the file to be truncated, which `range` reports.
    return size > room_at(offset) ? offset != offsets_.back()
                                  : room_at(offset) - size >= alignment_;
  }

  /// The bytes up to the next tensor, or to the end.
  std::uint64_t room_at(std::uint64_t offset) const {
    const auto next = std::ranges::upper_bound(offsets_, offset);
    return (next == offsets_.end() ? std::max(file_->size(), offset) : *next) - offset;
  }

  SourcePtr range(std::uint64_t offset, std::uint64_t size) const {
    if (size == 0) return io::subrange(file_, 0, 0);
    if (!fits(offset, size, file_->size()))
      reject_truncated(file_->size(), std::max(checked_add(offset, size), offsets_.back()));
    if (size > room_at(offset))
      reject("its {} bytes run into the next tensor, {} bytes on", size, room_at(offset));
    return io::subrange(file_, offset, size);
  }

  static Tensor opaque(TensorInfo& info, SourcePtr bytes, std::string_view remark) {
    return {std::move(info.shape),
            Part{.dtype = DType::opaque,
                 .source = std::move(bytes),
                 .opaque = std::make_shared<OpaqueType>(std::string(format_id),
                                                        fmt::format("{}{}", info.type, remark))}};
  }

  SourcePtr file_;
  std::uint64_t start_;
  std::uint64_t alignment_;
  bool big_endian_;
  std::vector<std::uint64_t> offsets_;
  std::set<std::uint32_t> foreign_ids_;
};

/// Adds one file's tensors to the archive, and returns its metadata.
Attributes read_file(const SourcePtr& source, const InputFile& file, Archive& archive) {
  io::Scanner head(*source, 0, file.limits().max_header_bytes);
  if (as_text(head.take(magic.size())) != magic) reject("it does not start as a GGUF file does");
  const auto version = head.read<std::uint32_t>();
  const auto conventions = std::make_shared<Conventions>();
  conventions->keeps_order = true;
  conventions->big_endian = version % 0x10000 == 0;
  const std::uint32_t number = in_order(version, conventions->big_endian);
  if (number < 1 || number > 3)
    fail(ErrorKind::unsupported, "GGUF version {} is not read; versions 1 to 3 are", number);
  // llama.cpp no longer loads version 1, so a rewrite has the current one.
  if (number > 1) conventions->version = number;

  FieldReader fields(source, head.position(), conventions->big_endian, number, file.limits());
  const std::uint64_t tensor_count = fields.count();
  // A count that the file has no room for is damage, which reading the records will show.
  if (const auto most = file.limits().max_tensors;
      tensor_count > most && tensor_count < source->size())
    fail(ErrorKind::limit, "there are more tensors than the limit of {}", most);
  std::vector<Attributes::Entry> entries;
  for (auto left = fields.count(); left > 0; --left) {
    std::string key = fields.string();
    entries.emplace_back(std::move(key), fields.typed_value());
  }
  Attributes metadata(std::move(entries));
  std::vector<TensorInfo> infos;
  while (infos.size() < tensor_count) infos.push_back(read_info(fields));

  const std::uint64_t alignment = alignment_of(metadata);
  const Data data(source, align_up(fields.position(), alignment), alignment,
                  conventions->big_endian, infos);
  for (TensorInfo& info : infos) {
    Tensor tensor = in_tensor(info.name, [&] { return data.describe(info); });
    file.add(archive, std::move(info.name), std::move(tensor));
  }
  conventions->pads_end = source->size() % alignment == 0;
  if (!archive.payload()) archive.set_payload(conventions);
  return metadata;
}

std::uint64_t count_at(const Attributes& metadata, std::string_view key) {
  const Value* value = metadata.find(key);
  return value != nullptr && value->kind() == Value::Kind::integer ? value->as_uint() : 0;
}

void read_other_splits(const InputFile& file, std::uint64_t count, Archive& archive) {
  if (!file.name().empty() && !has_shard_name(file.name()))
    reject("it is the first of {} splits, which are found by names such as {}", count,
           quote(shard_name(file.name(), 1, count)));
  Attributes& metadata = archive.metadata();
  const std::uint64_t total = count_at(metadata, split_tensors_key);
  for (std::uint64_t i = 1; i < count; ++i) {
    const SourcePtr source = file.folder()->open(
        shard_name(file.name().empty() ? "model.gguf" : model_of_shard(file.name()), i + 1, count));
    in_file(source->name(), [&] {
      const Attributes own = read_file(source, file, archive);
      if (count_at(own, split_number_key) != i || count_at(own, split_count_key) != count ||
          count_at(own, split_tensors_key) != total)
        reject("its metadata does not say that it is split {} of {} of a model of {} tensors",
               i + 1, count, total);
    });
  }
  if (archive.size() != total)
    reject("its splits hold {} tensors, but it says that there are {}", archive.size(), total);
  for (const auto key : {split_number_key, split_count_key, split_tensors_key}) metadata.erase(key);
}

}  // namespace

bool detect(const InputFile& file) { return as_text(file.head()).starts_with(magic); }

Archive read(const InputFile& file) {
  Archive archive;
  archive.metadata() = read_file(file.source(), file, archive);
  const std::uint64_t count = count_at(archive.metadata(), split_count_key);
  const std::uint64_t number = count_at(archive.metadata(), split_number_key);
  if (count > 1 && number == 0) read_other_splits(file, count, archive);
  if (count > 1 && number != 0)
    file.warn(fmt::format("this is only split {} of {}; open the first for the whole model",
                          number + 1, count));
  return archive;
}

}  // namespace tenfold::formats::gguf
