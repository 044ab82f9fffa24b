#include <fmt/format.h>

#include "core/text.h"
#include "formats/torch/torch.h"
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

}  // namespace

bool detect(const InputFile& file) {
  return file.zip() != nullptr ? find_root(*file.zip()).has_value()
                               : has_legacy_magic(as_text(file.head()));
}

Archive read(const InputFile& file) {
  const auto zip = file.zip() != nullptr ? std::make_unique<ZipContainer>(file) : nullptr;
  const Document document = zip ? zip->document("data") : read_legacy(file);
  Archive archive;
  Modules modules(file, zip.get());
  Walker walker(file, document, modules, archive);
  Node tree = walker.walk("");

  // Freezing a scripted module moves its state into the constants of its code. So the constants are
  // listed as tensors for a frozen module, and reported as left out for any other.
  std::vector<std::string> left_out;
  if (zip && zip->member("constants.pkl")) {
    const Document constants = zip->document("constants");
    Archive found;
    Walker(file, constants, modules, found).walk("CONSTANTS");
    const pickle::Object* state = document.pickle->root().state;
    const bool is_frozen =
        archive.empty() || state == nullptr || state->find("training") == nullptr;
    for (const auto& [name, tensor] : found) {
      if (is_frozen) archive.add(name, tensor);
      if (!is_frozen) left_out.push_back(name);
    }
  }

  const auto checkpoint = std::make_shared<Checkpoint>();
  checkpoint->description = describe_losses(tree, walker, left_out);
  if (zip) checkpoint->checks = zip->checks(archive);
  archive.set_payload(checkpoint);
  if (modules.members(document.pickle->root())) {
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
