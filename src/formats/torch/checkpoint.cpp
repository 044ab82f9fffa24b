#include "formats/torch/checkpoint.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "codecs/tar.h"
#include "core/fail.h"
#include "core/text.h"
#include "formats/torch/tar_layout.h"
#include "formats/torch/walk.h"
#include "model/ties.h"

namespace tenfold::formats::torch {
namespace {

/// Describes what is lost in a conversion to any format: Python classes, and the tensors of a
/// module that are not in its `state_dict()`.
std::string describe_losses(const Node& tree, const Walker& walker,
                            const std::vector<std::string>& constants) {
  std::vector<std::string> classes = classes_in(tree);
  classes.insert(classes.end(), walker.subclasses().begin(), walker.subclasses().end());
  std::vector<std::string> tensors = walker.left_out();
  tensors.insert(tensors.end(), constants.begin(), constants.end());
  std::vector<std::string> losses;
  if (!classes.empty()) losses.push_back(describe_objects(classes));
  if (!tensors.empty())
    losses.push_back("the tensors that state_dict() leaves out: " + quote_some(tensors));
  return fmt::to_string(fmt::join(losses, "; nor "));
}

/// What `pickle.dump` wrote, or the data.pkl of a checkpoint that was unzipped. Only the latter
/// refers to storages, and `container` is then set to its folder.
Document read_plain_pickle(const InputFile& file, std::optional<Container>& container) {
  auto pickle = std::make_unique<pickle::Pickle>(file.source(), 0, file.limits().max_header_bytes);
  if (const std::uint64_t rest = file.source()->size() - pickle->end(); rest != 0)
    file.warn(
        fmt::format("{} after the pickle are left out; were several objects saved to one file?",
                    format_size(rest)));
  if (pickle->persistent_ids().empty()) return {std::move(pickle), {}};
  return container.emplace(file, "").document(std::move(pickle), file.stem());
}

/// Freezing a scripted module moves its state into the constants of its code. So the constants are
/// added as tensors for a frozen module. For any other, this returns their names.
std::vector<std::string> read_constants(const InputFile& file, Container& container,
                                        Modules& modules, const pickle::Object& root,
                                        Archive& archive, std::set<std::string>& imports) {
  if (!container.member("constants.pkl")) return {};
  const Document constants = container.document("constants");
  imports.insert(constants.pickle->imports().begin(), constants.pickle->imports().end());
  Archive found;
  Walker(file, constants, modules, found).walk("CONSTANTS");
  const bool is_frozen =
      archive.empty() || root.state == nullptr || root.state->find("training") == nullptr;
  std::vector<std::string> left_out;
  for (const auto& [name, tensor] : found) {
    if (is_frozen) archive.add(name, tensor);
    if (!is_frozen) left_out.push_back(name);
  }
  return left_out;
}

}  // namespace

bool is_checkpoint(const InputFile& file) {
  if (file.zip() != nullptr) return find_root(*file.zip(), "data.pkl").has_value();
  return has_legacy_magic(as_text(file.head())) || has_tar_layout(file) ||
         (!codecs::tar::has_header(file.head()) &&
          pickle::starts_as_pickle(file.source(), as_text(file.head())));
}

Archive read_checkpoint(const InputFile& file) {
  std::optional<Container> container;
  Document document;
  if (file.zip() != nullptr) {
    document =
        container.emplace(file, find_root(*file.zip(), "data.pkl").value_or("")).document("data");
  } else if (has_legacy_magic(as_text(file.head()))) {
    document = read_legacy(file.source(), file);
  } else if (codecs::tar::has_header(file.head())) {
    document = read_tar_layout(file);
  } else {
    document = read_plain_pickle(file, container);
  }
  const pickle::Object& root = document.pickle->root();
  std::set<std::string> imports = document.pickle->imports();
  imports.merge(document.other_imports);
  Archive archive;
  archive.reserve(document.pickle->persistent_ids().size());
  Modules modules(file, container ? &*container : nullptr);
  Walker walker(file, document, modules, archive);
  Node tree = walker.walk("");
  if (!document.storage && archive.empty())
    reject("this is a plain pickle with no tensors or arrays in it{}",
           imports.empty()
               ? ""
               : fmt::format("; unpickling it would import {}", fmt::join(imports, ", ")));
  const auto left_out = container
                            ? read_constants(file, *container, modules, root, archive, imports)
                            : std::vector<std::string>();

  const auto checkpoint = std::make_shared<Checkpoint>();
  checkpoint->description = describe_losses(tree, walker, left_out);
  checkpoint->imports = std::move(imports);
  checkpoint->sliced = walker.sliced();
  if (container) checkpoint->checks = container->checks(archive);
  archive.set_payload(checkpoint);
  if (modules.members(root)) {
    checkpoint->flat = std::move(tree.items[1]);
  } else if (is_flat(tree)) {
    checkpoint->flat = std::move(tree);
  } else {
    recorded_tree(archive) = std::make_shared<const Tree>(std::move(tree), 0);
    recorded_ties(archive) = all_ties(archive);
  }
  return archive;
}

}  // namespace tenfold::formats::torch
