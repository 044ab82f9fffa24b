#include <tenfold/open.h>

#include <algorithm>
#include <mutex>

#include "core/dtype.h"
#include "core/fail.h"
#include "core/fork.h"
#include "core/shape.h"
#include "core/text.h"
#include "core/value.h"
#include "formats/distributed/distributed.h"
#include "formats/table.h"
#include "io/deferred.h"
#include "model/layout.h"
#include "transforms/assembly.h"

namespace tenfold::formats::distributed {
namespace {

using transforms::Piece;

constexpr std::string_view family = "tenfold.distributed/";
constexpr std::string_view known_version = "tenfold.distributed/1";

/// The file of one rank, opened on first use.
class RankFile {
 public:
  RankFile(const InputFile& index, std::string name)
      : folder_(index.folder()),
        read_member_(index.member_reader()),
        limits_(index.limits()),
        name_(std::move(name)) {
    stores::check_name(name_);
    limits_.formats = {"safetensors"};
  }

  /// The bytes of a piece, once it is found to be what the index says.
  SourcePtr piece(const std::string& name, DType dtype, Shape shape) const {
    if (dtype == DType::complex128) {  // safetensors has no such type.
      dtype = DType::float64;
      shape.push_back(2);
    }
    const Tensor* stored = archive().find(name);
    if (stored == nullptr)
      reject("the index puts {} in {}, which does not hold it", quote(name), quote(name_));
    if (!is_dense(*stored) || stored->dtype() != dtype || stored->shape() != shape) {
      reject("{} in {} is {} {}, but the index needs dense {} {}", quote(name), quote(name_),
             to_string(stored->dtype()), to_string(stored->shape()), to_string(dtype),
             to_string(shape));
    }
    return stored->parts()[0].source;
  }

 private:
  const Archive& archive() const {
    const std::scoped_lock lock(mutex_);
    if (!archive_) archive_ = read_member_(folder_->open_in_folder(name_), {.limits = limits_});
    return *archive_;
  }

  stores::StorePtr folder_;
  MemberReader read_member_;
  Limits limits_;
  std::string name_;
  mutable ForkSafeMutex mutex_;
  mutable std::optional<Archive> archive_;
};

using RankFiles = std::vector<std::shared_ptr<const RankFile>>;

Shape shape_of(const Value& list) {
  Shape shape;
  for (const Value& length : list.as_array()) shape.push_back(length.as_uint());
  return shape;
}

/// As in "w[0:4,8:16]".
std::string name_of_piece(std::string_view tensor, const Shape& start, const Shape& shape) {
  std::string ranges;
  for (std::size_t i = 0; i < shape.size(); ++i)
    ranges += fmt::format("{}{}:{}", i == 0 ? "" : ",", start[i], start[i] + shape[i]);
  return fmt::format("{}[{}]", tensor, ranges);
}

Tensor read_tensor(const std::string& name, const Attributes& fields, const RankFiles& files) {
  const DType dtype = parse_dtype(fields.at("dtype").as_string());
  if (!is_numeric(dtype)) reject("a tensor of {} cannot be in pieces", to_string(dtype));
  const Shape shape = shape_of(fields.at("shape"));

  std::vector<Piece> pieces;
  const auto shared_name = std::make_shared<const std::string>(name);
  for (const Value& entry : fields.at("pieces").as_array()) {
    const Value::Array& items = entry.as_array();
    if (items.size() != 3) reject("a piece must be a file's number, a start and a shape");
    if (items[0].as_uint() >= files.size())
      reject("a piece is in file {}, but the index lists {}", items[0].as_uint(), files.size());
    Piece piece{shape_of(items[1]), shape_of(items[2])};
    const std::uint64_t count = element_count(piece.shape);
    piece.source = io::deferred_piece(packed_size(dtype, count), [file = files[items[0].as_uint()],
                                                                  shared_name, dtype, piece] {
      return file->piece(name_of_piece(*shared_name, piece.start, piece.shape), dtype, piece.shape);
    });
    pieces.push_back(std::move(piece));
  }
  return transforms::join_pieces(shape, dtype, std::move(pieces));
}

}  // namespace

bool detect(const InputFile& file) {
  return file.json() != nullptr &&
         std::ranges::any_of(file.json()->as_map(), [](const auto& field) {
           return field.first.as_string() == "version" &&
                  field.second.kind() == Value::Kind::string &&
                  field.second.as_string().starts_with(family);
         });
}

Archive read(const InputFile& file) try {
  const Attributes index = fields_of(*file.json());
  if (const std::string& found = index.at("version").as_string(); found != known_version) {
    fail(ErrorKind::unsupported,
         "the checkpoint's version is {}, and only {} is known; upgrade Tenfold", quote(found),
         quote(known_version));
  }
  if (!is_allowed("safetensors", file.limits())) refuse_format(file.limits());
  RankFiles files;
  for (const Value& name : index.at("files").as_array())
    files.push_back(std::make_shared<RankFile>(file, name.as_string()));

  Archive archive;
  set_format(archive, "safetensors");
  archive.metadata() = fields_of(index.at("metadata"));
  for (const auto& [key, fields] : index.at("tensors").as_map()) {
    const std::string& name = key.as_string();
    file.add(archive, name,
             in_tensor(name, [&] { return read_tensor(name, fields_of(fields), files); }));
  }
  return archive;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::invalid_argument) throw;
  Error fault(ErrorKind::invalid_file, "the index is damaged: " + error.message());
  throw error.tensor() ? fault.in_tensor(*error.tensor()) : fault;
}

bool detect_folder(const stores::Store& folder) { return folder.holds(index_name); }

Archive read_folder(const ReadContext& context) {
  const stores::StoredFile index = context.folder()->open_in_folder(index_name);
  return in_file(index.source->name(), [&] {
    const InputFile file(index, context.options(), context.member_reader());
    if (!detect(file)) reject("this is not the index of a distributed checkpoint");
    Archive archive = read(file);
    add_version(archive, index.source->version());
    return archive;
  });
}

}  // namespace tenfold::formats::distributed
