// An HDF5 file is a graph, not a tree: several links may lead to one object, a link may lead back
// to an ancestor, and a soft link is a path that may lead nowhere. An external link is such a path
// in another file. The walk goes depth first from the root group, and lists a dataset under each
// path that reaches it. The attributes of groups and committed datatypes become metadata, keyed by
// "path/name". Links that cannot be followed and attributes that cannot be kept are collected, and
// reported in one warning for each kind.
#include "formats/hdf5/hierarchy.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "formats/hdf5/attribute_reader.h"
#include "formats/hdf5/dataset.h"
#include "formats/hdf5/links.h"
#include "formats/hdf5/superblock.h"

namespace tenfold::formats::hdf5 {
namespace {

struct OpenFile;

/// What a link leads to. A committed datatype is neither a group nor a tensor.
struct Object {
  OpenFile* file;
  std::optional<Tensor> tensor{};
  bool is_group = false;
  std::vector<Link> links{};
  /// For a dataset, only those without a value, since its tensor holds the others.
  std::vector<Attribute> attributes{};
  bool was_listed = false;
  /// True while the walk is inside this group, so that a link to it is a loop.
  bool is_being_listed = false;
};

/// The file that was opened, or one that a link leads to.
struct OpenFile {
  OpenFile(File opened, std::filesystem::path place, const std::shared_ptr<io::ChunkCache>& cache,
           Notes& notes)
      : file(std::make_shared<const File>(std::move(opened))),
        folder(std::move(place)),
        datasets(file, reader, cache, notes) {
    if (file->extension != undefined &&
        reader.header(file->extension).find(MessageType::cache_image) != nullptr)
      fail(ErrorKind::unsupported, "its headers are in a cache image; remove that with h5clear -m");
  }

  std::shared_ptr<const File> file;
  /// From the folder of the file that was opened.
  std::filesystem::path folder;
  HeaderReader reader{*file};
  GlobalHeap heap{reader};
  DatasetReader datasets;
  std::unordered_map<Address, Object> objects;
};

/// What is left out, with one warning for each kind.
enum class Omission : std::uint8_t { external, dangling, loop, repeat, no_value, clash };
constexpr std::array omission_texts{
    "links that lead to nothing in an HDF5 file in this folder or below it are left out",
    "soft links that lead to nothing in the file are left out",
    "links from a group to one that holds it are not followed",
    "groups with very many paths are listed only under some of them, and not",
    "attributes of types or sizes that metadata cannot hold are left out",
    "attributes whose keys are taken are left out",
};

std::string join_path(std::string_view group, std::string_view name) {
  std::string path(group);
  return path.append(group.empty() ? "" : "/").append(name);
}

class Hierarchy {
 public:
  Hierarchy(const InputFile& input, Notes& payload) : input_(input), payload_(payload) {}

  Archive list(File file) && {
    auto& opened = files_[input_.name()] =
        std::make_unique<OpenFile>(std::move(file), "", cache_, payload_);
    budget_ = &opened->reader;
    Object& root = load(*opened, opened->file->root);
    if (!root.is_group) reject("its root is not a group");
    list_group(root, "", 0);
    for (std::size_t kind = 0; kind < omitted_.size(); ++kind) {
      if (!omitted_[kind].empty())
        input_.warn(fmt::format("{}: {}", omission_texts[kind], quote_some(omitted_[kind])));
    }
    archive_.metadata() = Attributes(std::move(metadata_));
    return std::move(archive_);
  }

 private:
  /// Reads an object, or returns it if it is known. All paths to a dataset thus share one tensor,
  /// which makes them tied.
  Object& load(OpenFile& file, Address address) {
    if (const auto known = file.objects.find(address); known != file.objects.end())
      return known->second;
    const ObjectHeader header = file.reader.header(address);
    Object object{.file = &file,
                  .is_group = is_group(header),
                  .attributes = read_attributes(file.reader, file.heap, header)};
    if (object.is_group) {
      object.links = read_links(file.reader, header);
    } else if (DatasetReader::is_dataset(header)) {
      std::vector<Attributes::Entry> entries;
      for (Attribute& attribute : object.attributes) {
        if (attribute.value) entries.emplace_back(attribute.name, std::move(*attribute.value));
      }
      std::erase_if(object.attributes,
                    [](const Attribute& each) { return each.value.has_value(); });
      object.tensor = file.datasets.read(header, Attributes(std::move(entries)));
    } else if (header.find(MessageType::datatype) == nullptr ||
               header.find(MessageType::dataspace) != nullptr) {
      reject("the object at address {} is not a group, a dataset or a datatype", address);
    }
    ++object_count_;
    return file.objects.emplace(address, std::move(object)).first->second;
  }

  /// Null if there is no such HDF5 file, or if it lies outside the folder of the one that was
  /// opened.
  OpenFile* linked_file(const OpenFile& from, const std::filesystem::path& name) {
    // Like libhdf5, this looks beside the file for one whose absolute path is of another machine.
    const std::filesystem::path path =
        (from.folder / (name.is_absolute() ? name.filename() : name)).lexically_normal();
    if (const auto known = files_.find(path); known != files_.end()) return known->second.get();
    if (!path.has_filename() || path == "." || *path.begin() == "..") return nullptr;
    constexpr std::size_t most_files = 10'000;
    if (files_.size() == most_files)
      fail(ErrorKind::limit, "it links to more files than the limit of {}", most_files);
    std::unique_ptr<OpenFile>& file = files_[path];
    if (!input_.folder()->holds(path.native())) return nullptr;
    const SourcePtr source = input_.folder()->open(path.native());
    add_version(archive_, source->version());
    in_file(source->name(), [&] {
      if (const auto offset = find_superblock(*source, {}))
        file = std::make_unique<OpenFile>(read_superblock(source, *offset, input_.limits()),
                                          path.parent_path(), cache_, payload_);
    });
    return file.get();
  }

  /// Null if the link dangles, or takes more soft and external links than `hops`.
  Object* follow(Object& group, const Link& link, unsigned& hops) {
    if (link.type == Link::Type::hard) return &load(*group.file, link.address);
    const bool is_external = link.type == Link::Type::external;
    if ((link.type != Link::Type::soft && !is_external) || hops == 0) return nullptr;
    --hops;
    budget_->charge(link.path.size() + link.file.size());
    OpenFile* const file = is_external ? linked_file(*group.file, link.file) : group.file;
    if (file == nullptr) return nullptr;
    Object* object =
        is_external || link.path.starts_with('/') ? &load(*file, file->file->root) : &group;
    for (const auto step : std::views::split(link.path, '/')) {
      const std::string_view name(step.begin(), step.end());
      if (name.empty() || name == ".") continue;
      const auto next = std::ranges::lower_bound(object->links, name, {}, &Link::name);
      if (next == object->links.end() || next->name != name) return nullptr;
      object = follow(*object, *next, hops);
      if (object == nullptr) break;
    }
    return object;
  }

  void list_group(Object& group, const std::string& path, std::uint64_t depth) {
    if (depth > input_.limits().max_nesting)
      fail(ErrorKind::limit, "groups are nested more deeply than {}", input_.limits().max_nesting);
    if (depth > 0 && (group.links.empty() || !group.attributes.empty()))
      payload_.groups.push_back(path);
    if (depth > 0 && group.links.empty() && !group.attributes.empty())
      payload_.description = "the empty groups, whose attributes stay among the metadata";
    list_attributes(group, path);

    std::vector<const Link*> links;
    links.reserve(group.links.size());
    for (const Link& link : group.links) links.push_back(&link);
    std::ranges::stable_sort(links, {}, &Link::creation_order);
    group.is_being_listed = true;
    for (const Link* link : links) list_link(group, *link, join_path(path, link->name), depth);
    group.is_being_listed = false;
  }

  void list_link(Object& group, const Link& link, std::string path, std::uint64_t depth) {
    budget_->charge(path.size());
    unsigned hops = 16;  // As many as HDF5 allows.
    Object* object = in_tensor(path, [&] { return follow(group, link, hops); });
    if (object == nullptr) {
      omit(link.type == Link::Type::soft ? Omission::dangling : Omission::external, path);
    } else if (object->is_being_listed) {
      omit(Omission::loop, path);
    } else if (object->is_group && object->was_listed && !may_repeat(*object)) {
      omit(Omission::repeat, path);
    } else if (object->is_group) {
      list_group(*object, path, depth + 1);
    } else {
      list_attributes(*object, path);
      if (object->tensor) input_.add(archive_, std::move(path), *object->tensor);
    }
  }

  /// Counts another listing of `group`, and returns whether that is within the budget. Groups that
  /// link to the same groups can have exponentially many paths.
  bool may_repeat(const Object& group) {
    constexpr std::uint64_t most_repeats = 100'000;
    repeats_ += 1 + group.links.size();
    return repeats_ <= most_repeats + object_count_;
  }

  /// Adds an object's attributes to the metadata, under its first path only, since they may be
  /// large.
  void list_attributes(Object& object, const std::string& path) {
    if (std::exchange(object.was_listed, true)) return;
    for (Attribute& attribute : object.attributes) {
      std::string key = join_path(path, attribute.name);
      budget_->charge(key.size());
      if (!attribute.value) {
        omit(Omission::no_value, key);
      } else if (!keys_.insert(key).second) {
        omit(Omission::clash, key);
      } else {
        metadata_.emplace_back(std::move(key), std::move(*attribute.value));
      }
    }
  }

  void omit(Omission kind, const std::string& name) {
    omitted_[static_cast<std::size_t>(kind)].push_back(name);
  }

  const InputFile& input_;
  Notes& payload_;
  std::shared_ptr<io::ChunkCache> cache_ = std::make_shared<io::ChunkCache>();
  /// By their paths from the folder of the first; null for those that cannot be used.
  std::map<std::string, std::unique_ptr<OpenFile>> files_;
  /// The first file's reader, whose limit the paths of all count against.
  Reader* budget_ = nullptr;
  std::uint64_t object_count_ = 0;
  std::uint64_t repeats_ = 0;

  Archive archive_;
  std::vector<Attributes::Entry> metadata_;
  std::unordered_set<std::string> keys_;
  std::array<std::vector<std::string>, omission_texts.size()> omitted_;
};

}  // namespace

Archive read_hierarchy(const InputFile& input, File file, Notes& payload) {
  return Hierarchy(input, payload).list(std::move(file));
}

}  // namespace tenfold::formats::hdf5
