// The tar has three members that matter. `storages` is a pickled count; for each storage a pickled
// (key, device, class) and its counted elements; and a pickled list of views of those. `tensors` is
// a pickled count, and for each tensor a pickled (key, storage's key, class) and then 64-bit
// numbers: its rank, shape, strides and offset. `pickle` is the object, which refers to storages
// and tensors by their keys in decimal.

#include "formats/torch/tar_layout.h"

#include <algorithm>
#include <map>

#include "codecs/tar.h"
#include "core/cursor.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/source.h"
#include "stores/members.h"

namespace tenfold::formats::torch {
namespace {

/// A member that is pickles with plain numbers between them.
struct PickleSequence {
  pickle::Pickle& next() {
    current = std::make_unique<pickle::Pickle>(source, position, file.limits().max_header_bytes);
    position = current->end();
    imports.insert(current->imports().begin(), current->imports().end());
    return *current;
  }

  std::int64_t next_count() {
    const std::int64_t count = next().root().as_int();
    if (std::cmp_greater(count, file.limits().max_tensors))
      fail(ErrorKind::limit, "there are more tensors than the limit of {}",
           file.limits().max_tensors);
    return count;
  }

  std::vector<std::int64_t> numbers(std::uint64_t count) {
    const Buffer bytes = file.read_header(*source, position, 8 * count);
    position += bytes.size();
    Cursor cursor(bytes.bytes(), "a tensor's record");
    std::vector<std::int64_t> values(count);
    for (std::int64_t& value : values) value = cursor.read<std::int64_t>();
    return values;
  }

  const InputFile& file;
  std::set<std::string>& imports;
  SourcePtr source;
  std::uint64_t position = 0;
  std::unique_ptr<pickle::Pickle> current{};
};

using Storages = std::map<std::string, Storage, std::less<>>;
using Tensors = std::map<std::string, Tensor, std::less<>>;

std::string key_in(const pickle::Object& key) {
  return key.is_string() ? std::string(key.string) : std::to_string(key.as_int());
}

const Storage& storage_at(const Storages& storages, const pickle::Object& key) {
  const auto found = storages.find(key_in(key));
  if (found == storages.end()) reject("its storage {} is not in the file", quote(key_in(key)));
  return found->second;
}

Storages read_storages(PickleSequence member) {
  Storages storages;
  for (auto left = member.next_count(); left > 0; --left) {
    const auto fields = member.next().root().as_sequence(3);
    Storage storage = Storage::of_class(*fields[2]);
    storage.read_counted(member.source, member.position);
    storages.insert_or_assign(key_in(*fields[0]), std::move(storage));
  }
  for (const pickle::Object* view : member.next().root().as_sequence()) {
    const auto fields = view->as_sequence(4);
    Storage storage = storage_at(storages, *fields[1]);
    storage.bytes = io::subrange(storage.bytes, storage.bytes_in(fields[2]->as_int()),
                                 storage.bytes_in(fields[3]->as_int()));
    storages.insert_or_assign(key_in(*fields[0]), std::move(storage));
  }
  return storages;
}

Tensors read_tensors(PickleSequence member, const Storages& storages) {
  Tensors tensors;
  for (auto left = member.next_count(); left > 0; --left) {
    const auto fields = member.next().root().as_sequence(3);
    // The rank's upper four bytes were left unset.
    const auto rank = static_cast<std::uint32_t>(member.numbers(1)[0]);
    const auto lengths = member.numbers(rank);
    const auto strides = member.numbers(rank);
    const std::int64_t offset = member.numbers(1)[0];
    // There were no scalars then: a tensor without axes is empty, and may have no storage.
    if (rank == 0 && fields[1]->kind == pickle::Kind::none) {
      tensors.insert_or_assign(key_in(*fields[0]), Tensor::from_vector<float>({}, {0}));
      continue;
    }
    const Storage& storage = storage_at(storages, *fields[1]);
    const bool is_empty = rank == 0 && storage.bytes->size() == 0;
    const Shape shape = is_empty ? Shape{0} : Shape(lengths.begin(), lengths.end());
    tensors.insert_or_assign(
        key_in(*fields[0]),
        Tensor(shape, view_of(storage, part_of(storage.type, storage.class_name), offset, shape,
                              is_empty ? Strides{1} : Strides(strides.begin(), strides.end()))));
  }
  return tensors;
}

}  // namespace

bool has_tar_layout(const InputFile& file) {
  if (!codecs::tar::has_header(file.head())) return false;
  const auto members = stores::tar_members(file.source(), file.limits().max_header_bytes);
  return members->holds("storages") && members->holds("tensors") && members->holds("pickle");
}

Document read_tar_layout(const InputFile& file) {
  const auto members = stores::tar_members(file.source(), file.limits().max_header_bytes);
  std::set<std::string> imports;
  Storages storages = read_storages({file, imports, members->open("storages")});
  Tensors tensors = read_tensors({file, imports, members->open("tensors")}, storages);
  return {.pickle = std::make_unique<pickle::Pickle>(members->open("pickle"), 0,
                                                     file.limits().max_header_bytes),
          .storage = [storages = std::move(storages)](
                         const pickle::Object& id) { return storage_at(storages, id); },
          .tensor =
              [tensors = std::move(tensors)](const pickle::Object& id) {
                const auto found = tensors.find(key_in(id));
                return found != tensors.end() ? std::optional(found->second) : std::nullopt;
              },
          .other_imports = std::move(imports)};
}

}  // namespace tenfold::formats::torch
