#include <algorithm>

#include "codecs/zip_writer.h"
#include "core/checked.h"
#include "core/text.h"
#include "formats/numpy/array.h"
#include "formats/numpy/numpy.h"
#include "formats/numpy/objects.h"
#include "formats/numpy/scipy.h"
#include "io/source.h"
#include "model/layout.h"
#include "model/payload.h"
#include "model/ties.h"
#include "model/tree.h"

namespace tenfold::formats::numpy {
namespace {

namespace zip = codecs::zip;

constexpr std::string_view suffix = ".npy";

/// Folders, and the resource forks that macOS adds when it zips files.
bool is_clutter(const zip::Entry& entry) {
  return entry.name.ends_with('/') || entry.name.starts_with("__MACOSX/");
}

/// Whether a member is an npy array, by its suffix or else, as in NumPy, by its first bytes.
bool is_array(const zip::Reader& reader, const zip::Entry& entry) {
  if (is_clutter(entry)) return false;
  return entry.name.ends_with(suffix) ||
         (entry.size >= magic.size() &&
          as_text(io::fetch(*reader.open(entry), 0, magic.size()).bytes()) == magic);
}

Node array_node(const std::string& name) { return Node::tagged(Node::Kind::array, name); }

void add_prefix(Node& node, const std::string& prefix) {
  if (node.is_tensor()) node.items[0].value = prefix + node.text();
  for (Node& item : node.items) add_prefix(item, prefix);
}

/// Adds the tensors of a member that is a pickle, under its name. Returns its part of the tree.
Node add_objects(const InputFile& file, Archive& archive, const std::string& name,
                 const Archive& objects, const SourcePtr& member) {
  Node tree = recorded_tree(objects) ? recorded_tree(objects)->root : flat_tree(objects);
  Payload::Check check{[member] { return SourcePtr(member); }};
  for (const auto& [inner, tensor] : objects) {
    check.tensors.push_back(tree.is_tensor() ? name : fmt::format("{}.{}", name, inner));
    file.add(archive, check.tensors.back(), tensor);
  }
  Payload& payload = Payload::edit(archive);
  payload.checks.push_back(std::move(check));
  if (payload.description.empty() && objects.payload())
    payload.description = objects.payload()->description;
  if (tree.is_tensor()) return array_node(name);
  add_prefix(tree, name + '.');
  return tree;
}

}  // namespace

bool detect_npz(const InputFile& file) {
  const auto* reader = file.zip();
  return reader != nullptr && (reader->entries().empty() ||
                               std::ranges::any_of(reader->entries(), [&](const auto& entry) {
                                 return is_array(*reader, entry);
                               }));
}

bool has_only_arrays(const zip::Reader& zip) {
  return std::ranges::all_of(zip.entries(),
                             [](const zip::Entry& entry) { return entry.name.ends_with(suffix); });
}

Archive read_npz(const InputFile& file) {
  const zip::Reader& reader = *file.zip();
  Archive archive;
  archive.reserve(reader.entries().size());
  ArrayReader arrays(file, reader.entries().size());
  std::vector<std::string> others;
  // Each array's name, and its part of the tree if it is a pickle.
  std::vector<std::pair<std::string_view, std::unique_ptr<Node>>> members;
  for (const zip::Entry& entry : reader.entries()) {
    if (is_array(reader, entry)) {
      std::string_view name = entry.name;
      if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
      const SourcePtr member = reader.open(entry);
      Tensor tensor = in_tensor(name, [&] { return arrays.read(member); });
      auto& node = members.emplace_back(name, nullptr).second;
      if (const auto objects = tensors_in_objects(tensor, file)) {
        node =
            std::make_unique<Node>(add_objects(file, archive, std::string(name), *objects, member));
      } else {
        file.add(archive, std::string(name), std::move(tensor));
      }
    } else if (!is_clutter(entry)) {
      others.push_back(entry.name);
    }
  }
  if (!others.empty()) file.warn("members that are not arrays are left out: " + quote_some(others));
  if (archive.payload()) {
    Node tree{Node::Kind::dict};
    for (auto& [name, node] : members)
      tree.items.insert(tree.items.end(),
                        {Node::of(name), node ? std::move(*node) : array_node(std::string(name))});
    recorded_tree(archive) = std::make_shared<const Tree>(std::move(tree), 0);
    recorded_ties(archive) = all_ties(archive);
    return archive;
  }
  if (auto sparse = from_scipy(archive, file)) return *std::move(sparse);
  return archive;
}

std::optional<Objection> npz_objection_to(std::string_view name, const Tensor& tensor) {
  if (name.size() + suffix.size() > 0xffff || name.find('\0') != std::string_view::npos ||
      !is_utf8(name) || name.starts_with("__MACOSX/")) {
    return Objection{"names that a zip member cannot have"};
  }
  if (!is_sparse(tensor)) return npy_objection_to(name, tensor);
  if (scipy_has(tensor.dtype())) return std::nullopt;
  return Objection{fmt::format("sparse {}, which SciPy lacks", to_string(tensor.dtype())),
                   Remedy{"dtype", "float32"}};
}

FilePlan plan_npz(const Archive& archive, const OutputFile& file) {
  const SaveOptions& options = file.options;
  const bool deflates = !options.compress.empty();
  const std::uint64_t alignment =
      deflates ? usual_alignment : std::max(options.align, usual_alignment);
  const auto sparse = std::ranges::find_if(archive, is_sparse, &Archive::Entry::tensor);
  const bool as_scipy = sparse != archive.end();
  if (as_scipy && archive.size() > 1) {
    throw Error(ErrorKind::loss, "an npz holds a sparse tensor only alone, as SciPy saves it")
        .suggest("; pass {} or {}", {{"densify", "true"}, {"include"}})
        .in_tensor(sparse->name);
  }
  FilePlan plan;
  const Archive scipy_arrays = as_scipy ? to_scipy(archive, plan.losses) : Archive();
  std::vector<zip::Member> members;
  for (const auto& entry : as_scipy ? scipy_arrays : archive) {
    if (archive.contains(entry.name + std::string(suffix)))
      throw Error(ErrorKind::loss,
                  "NumPy would give its values for its name with .npy too, which is another "
                  "tensor's; rename one")
          .in_tensor(entry.name);
    EncodedArray array =
        in_tensor(entry.name, [&] { return encode_array(entry.tensor, alignment); });
    plan.work = checked_add(plan.work, array.data->size());
    members.push_back({entry.name + std::string(suffix),
                       std::move(array.header),
                       {std::move(array.data), as_scipy ? sparse->name : entry.name}});
  }
  zip::Writer writer(std::move(members), deflates ? zip::Method::deflate : zip::Method::stored,
                     alignment);
  plan.size = writer.size();
  for (const auto& entry : archive)
    plan.tensors.push_back({&entry, writer.body_offset(plan.tensors.size())});
  plan.write = [writer = std::move(writer)](io::Sink& sink, io::Job& job, FilePlan::Names) {
    writer.write(sink, job);
  };
  return plan;
}

}  // namespace tenfold::formats::numpy
