// torch pickles an object but keeps the tensors' data outside the pickle, in storages that the
// pickle names by persistent ids. In a zip, the pickle is data.pkl and each storage is a member
// data/<key>. A legacy file is five pickles (a magic number, a version, system information, the
// object, and a list of storage keys) followed by each storage as an element count and its bytes.
// Both layouts become a `Document`, which hides the difference from the code that rebuilds tensors.

#include "formats/torch/container.h"

#include <map>

#include "core/fail.h"
#include "core/text.h"
#include "io/source.h"
#include "model/layout.h"

namespace tenfold::formats::torch {
namespace {

/// A persistent id is a tuple: "storage", the class, the key, the device and the element count. In
/// a legacy file a sixth field may select a part of the storage.
struct StorageId {
  explicit StorageId(const pickle::Object& id) : fields(id.items) {
    if (id.kind != pickle::Kind::tuple || fields.size() < 5 || !fields[0]->is("storage") ||
        fields[1]->kind != pickle::Kind::global || !fields[2]->is_string())
      fail(ErrorKind::unsupported,
           "the pickle refers to something outside it that is not a storage");
  }

  std::string_view key() const { return fields[2]->string; }
  Storage storage() const { return Storage::of_class(*fields[1]); }

  std::span<const pickle::Object* const> fields;
};

}  // namespace

std::optional<std::string> find_root(const codecs::zip::Reader& zip, std::string_view member) {
  for (const auto& entry : zip.entries()) {
    const std::size_t length = entry.name.find('/') + 1;
    if (std::string_view(entry.name).substr(length) == member) return entry.name.substr(0, length);
  }
  return std::nullopt;
}

Container::Container(const InputFile& file, const std::string& root) : file_(file) {
  if (file.zip() != nullptr) {
    const auto& entries = file.zip()->entries();
    positions_.reserve(entries.size());
    opened_members_.resize(entries.size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const std::string_view name = entries[i].name;
      if (name.starts_with(root) && !positions_.emplace(name.substr(root.size()), i).second)
        reject("the zip has the member {} twice", quote(name));
    }
    has_crcs_ = !positions_.contains("data.pkl") || entries[positions_.at("data.pkl")].crc != 0;
  }
  if (const SourcePtr order = member("byteorder")) {
    const Buffer text = file.read_header(*order, 0, order->size());
    big_endian_ = as_text(text.bytes()) == "big";
    if (!big_endian_ && as_text(text.bytes()) != "little")
      reject("its byteorder is {}, not little or big", quote(as_text(text.bytes())));
  }
}

SourcePtr Container::member(const std::string& name) const {
  if (file_.zip() == nullptr)
    return file_.folder()->holds(name) ? file_.folder()->open(name) : nullptr;
  const auto found = positions_.find(name);
  return found == positions_.end() ? nullptr : open_entry(found->second);
}

SourcePtr Container::open_entry(std::size_t position) const {
  // torch can be told to leave out CRCs, or to leave room for data that is filled in later.
  const auto& entry = file_.zip()->entries()[position];
  return has_crcs_ && (entry.crc != 0 || entry.size == 0) ? file_.zip()->open(entry)
                                                          : file_.zip()->open_unchecked(entry);
}

SourcePtr Container::data(const std::string& name) {
  if (const auto found = positions_.find(name); found != positions_.end()) {
    SourcePtr& source = opened_members_[found->second];
    if (!source) source = open_entry(found->second);
    return source;
  }
  SourcePtr& source = opened_files_[name];
  if (!source) source = member(name);
  return source;
}

Document Container::document(std::unique_ptr<const pickle::Pickle> pickle,
                             const std::string& name) {
  const auto storage = [this, folder = name + '/'](const pickle::Object& persistent) {
    const StorageId id(persistent);
    Storage found = id.storage();
    found.big_endian = big_endian_;
    found.bytes = data(folder + std::string(id.key()));
    if (!found.bytes)
      reject(
          "its storage {} is not in {}", quote(id.key()),
          file_.zip() != nullptr ? "the zip" : "a folder " + quote(folder) + " beside the pickle");
    return found;
  };
  return {std::move(pickle), storage};
}

Document Container::document(const std::string& name) {
  const SourcePtr source = data(name + ".pkl");
  // Check the CRC of a small pickle at once. A larger one is mostly the data of NumPy arrays, which
  // opening should not read.
  constexpr std::uint64_t always_checked = 16 << 20;
  if (source->size() <= always_checked) source->check();
  return document(std::make_unique<pickle::Pickle>(source, 0, file_.limits().max_header_bytes),
                  name);
}

std::vector<Payload::Check> Container::checks(const Archive& archive) const {
  std::unordered_map<const ByteSource*, std::vector<std::string>> users;
  for (const auto& [name, tensor] : archive) {
    for (const Tensor& leaf : leaves_of(tensor)) {
      for (const Part& part : leaf.parts()) {
        if (part.source->has_checksum()) continue;
        for (const ByteSource* source : io::sources_under(*part.source))
          users[source].push_back(name);
      }
    }
  }
  std::vector<Payload::Check> checks;
  for (std::size_t i = 0; i < opened_members_.size(); ++i) {
    const SourcePtr& source = opened_members_[i];
    const auto used = users.find(source.get());
    const bool is_used = used != users.end();
    if (source && (is_used || file_.zip()->entries()[i].name.ends_with(".pkl")) &&
        source->has_checksum())
      checks.push_back({[source] { return SourcePtr(source); },
                        is_used ? used->second : std::vector<std::string>()});
  }
  return checks;
}

bool has_legacy_magic(std::string_view head) {
  constexpr std::string_view magic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  // Protocols 0 and 1 write it in decimal. From protocol 4 on, a frame's length comes first.
  if (head.starts_with("L119547037146038801333356L\n")) return true;
  return head.starts_with('\x80') &&
         head.substr(0, 11 + magic.size()).find(magic) != std::string_view::npos;
}

Document read_legacy(const SourcePtr& source, const ReadContext& context) {
  const std::uint64_t limit = context.limits().max_header_bytes;
  std::uint64_t position = 0;
  std::set<std::string> imports;
  const auto next = [&] {
    auto each = std::make_unique<pickle::Pickle>(source, position, limit);
    imports.insert(each->imports().begin(), each->imports().end());
    position = each->end();
    return each;
  };
  next();
  if (const auto version = next()->root().as_int(); version != 1001)
    fail(ErrorKind::unsupported, "version {} of torch's legacy layout is unknown", version);
  next();  // It describes the machine, but storages are little-endian on any.
  auto main = next();
  const auto keys = next();

  std::map<std::string_view, StorageId> ids;
  for (const pickle::Object* id : main->persistent_ids()) {
    if (!id->as_sequence(1)[0]->is("module")) ids.emplace(StorageId(*id).key(), *id);
  }
  std::map<std::string_view, SourcePtr> storages;
  for (const pickle::Object* key : keys->root().as_sequence()) {
    const auto id = ids.find(key->string);
    if (id == ids.end())
      reject("it lists the storage {}, which nothing uses, so its size is unknown",
             quote(key->string));
    Storage storage = id->second.storage();
    storage.read_counted(source, position);
    if (storage.bytes->size() != storage.bytes_in(id->second.fields[4]->as_int()))
      reject("the storage {} does not have the size that the pickle gives it", quote(key->string));
    storages[id->first] = storage.bytes;
  }
  if (position < source->size())
    context.warn(fmt::format("{} after the checkpoint are left out, as torch leaves them",
                             format_size(source->size() - position)));

  const auto storage = [storages = std::move(storages)](const pickle::Object& persistent) {
    const StorageId id(persistent);
    const auto found = storages.find(id.key());
    if (found == storages.end()) reject("its storage {} is not in the file", quote(id.key()));
    Storage whole = id.storage();
    whole.bytes = found->second;
    if (id.fields.size() > 5 && id.fields[5]->kind != pickle::Kind::none) {
      const auto view = id.fields[5]->as_sequence(3);
      whole.bytes = io::subrange(whole.bytes, whole.bytes_in(view[1]->as_int()),
                                 whole.bytes_in(view[2]->as_int()));
    }
    return whole;
  };
  return {.pickle = std::move(main), .storage = storage, .other_imports = std::move(imports)};
}

}  // namespace tenfold::formats::torch
