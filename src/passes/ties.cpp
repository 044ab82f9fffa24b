#include "passes/ties.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "codecs/duplicates.h"
#include "codecs/json.h"
#include "core/checked.h"
#include "formats/table.h"
#include "io/read.h"
#include "io/transform.h"
#include "model/layout.h"
#include "model/tree.h"
#include "transforms/elements.h"

namespace tenfold::passes {
namespace {

/// The same bytes under another identity.
class Copy final : public io::Transform {
 public:
  Copy(const SourcePtr& inner, std::size_t number)
      : Transform({inner}, io::Operation("copy", number), inner->size(), 1) {}

 private:
  void compute(std::uint64_t offset, std::span<std::byte> out) const override {
    inner()->read(offset, out);
  }
};

bool is_plain(const Tensor& tensor) {
  return is_dense(tensor) && item_size(tensor.parts()[0]) != 0 && tensor.nbytes() != 0;
}

/// Whether all its elements are the same. Trained weights tell at the first look.
bool is_constant(const Tensor& tensor) {
  const Part& part = tensor.parts()[0];
  const SourcePtr source = transforms::unpack(part.source, part.dtype, tensor.size());
  const std::uint64_t item = item_size(part);
  const std::uint64_t step = align_up(64 << 10, item);
  for (std::uint64_t at = 0; at + item < source->size(); at += step) {
    const Buffer run = io::fetch(*source, at, std::min(step + item, source->size() - at));
    if (std::memcmp(run.data(), run.data() + item, run.size() - item) != 0) return false;
  }
  return true;
}

bool is_of_format(const Archive& archive, bool formats::Format::* trait) {
  const auto format = std::ranges::find(formats::all(), archive.format(), &formats::Format::id);
  return format != formats::all().end() && *format.*trait;
}

struct PlainTensors {
  explicit PlainTensors(const Archive& archive) {
    for (const auto& entry : archive) {
      if (!is_plain(entry.tensor)) continue;
      entries.push_back(&entry);
      inputs.push_back({entry.tensor.parts()[0].source, entry.name});
    }
  }

  std::vector<const Archive::Entry*> entries;
  std::vector<io::Input> inputs;
};

/// Unties the tensors that share storage: `all` of them, or the constant ones.
void separate(Archive& archive, bool all) {
  const auto [entries, inputs] = PlainTensors(archive);
  const auto first = io::first_of_same_storage(inputs);
  std::map<std::size_t, bool> constant;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (first[i] == i) continue;
    const auto& [name, tensor] = *entries[i];
    const auto [known, is_new] = constant.try_emplace(first[i], all);
    if (is_new && !all) known->second = in_tensor(name, [&] { return is_constant(tensor); });
    if (!known->second) continue;
    Part copy = tensor.parts()[0];
    copy.source = std::make_shared<Copy>(copy.source, i);
    archive.replace(name, {tensor.shape(), std::move(copy), tensor.attributes()});
  }
}

/// Names, each with the first name of its tie.
using Ties = std::vector<std::pair<std::string, std::string>>;

/// Nothing if the metadata does not say. Damage to it does not keep the tensors from loading.
std::optional<Ties> recorded_ties(const Archive& archive) try {
  Ties ties;
  if (const auto tree = stored_tree(archive)) {
    for (const Node* node : find_nodes(
             *tree, [](const Node& each) { return each.is_tensor() && each.items.size() == 2; }))
      ties.emplace_back(node->text(), node->items[1].value.as_string());
    return ties;
  }
  const Value* text = archive.metadata().find(ties_key);
  if (text == nullptr) return std::nullopt;
  const Value names = codecs::parse_json(text->as_string(), 1);
  for (const auto& [name, first] : names.as_map()) {
    if (archive.contains(name.as_string())) ties.emplace_back(name.as_string(), first.as_string());
  }
  return ties;
} catch (const Error&) {
  return std::nullopt;
}

/// One of the two may have been replaced since the tree was made.
bool still_equal(const Archive& archive, const std::string& a, const std::string& b) {
  const Tensor& left = archive.at(a);
  const Tensor* right = archive.find(b);
  return right != nullptr && is_plain(left) && is_plain(*right) && left.dtype() == right->dtype() &&
         left.shape() == right->shape() &&
         (left.is_tied_to(*right) ||
          io::same_bytes({left.parts()[0].source, a}, {right->parts()[0].source, b}));
}

}  // namespace

std::optional<Archive> with_true_ties(const Archive& archive) {
  const auto ties = recorded_ties(archive);
  const bool is_merged = is_of_format(archive, &formats::Format::merges_equal_tensors);
  if (!is_merged && (!ties || ties->empty())) return std::nullopt;
  Archive settled = archive;
  if (is_merged) separate(settled, ties.has_value());
  // The first of a tie may have been left out, and then the next stands in for it.
  std::map<std::string, std::string> leaders;
  for (const auto& [name, first] : ties.value_or(Ties())) {
    const std::string& leader =
        leaders.try_emplace(first, archive.contains(first) ? first : name).first->second;
    if (still_equal(archive, name, leader)) settled.replace(name, settled.at(leader));
  }
  return settled;
}

void record_ties(Archive& archive) {
  if (!is_of_format(archive, &formats::Format::keeps_ties) ||
      archive.metadata().find(tree_key) != nullptr)
    return;
  const auto [entries, inputs] = PlainTensors(archive);
  const auto tied = io::first_of_same_storage(inputs);
  const auto equal = codecs::first_of_same_bytes(inputs);
  Value::Map ties;
  bool is_guessable = true;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (tied[i] != i) ties.emplace_back(entries[i]->name, entries[tied[i]]->name);
    if (equal[i] != i && is_guessable)
      is_guessable = tied[i] == (is_constant(entries[i]->tensor) ? i : equal[i]);
  }
  if (!is_guessable) archive.metadata().set(std::string(ties_key), to_json(std::move(ties)));
}

std::vector<Tie> find_ties(const Archive& archive, std::string_view action) {
  const std::span entries(archive.begin(), archive.size());
  std::vector<io::Input> inputs;  // They only borrow their sources.
  inputs.reserve(entries.size());
  for (const auto& entry : entries) {
    const ByteSource* source =
        in_tensor(entry.name, [&] { return fixed_width_part(entry.tensor, action).source.get(); });
    inputs.push_back({SourcePtr(SourcePtr(), source), entry.name});
  }
  const auto first = io::first_of_same_storage(inputs);
  std::vector<Tie> ties(entries.size());
  // For each storage that is used more than once, the tensors over it that are not tied.
  std::map<std::size_t, std::vector<std::size_t>> sharers;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    ties[i].overlaps = first[i] != i && inputs[i].source->size() != 0;
    if (!ties[i].overlaps) continue;
    auto& others = sharers.try_emplace(first[i], 1, first[i]).first->second;
    const auto tied = std::ranges::find_if(
        others, [&](std::size_t j) { return entries[i].tensor.is_tied_to(entries[j].tensor); });
    if (tied != others.end()) {
      ties[i].to = *tied;
    } else {
      others.push_back(i);
    }
  }
  return ties;
}

}  // namespace tenfold::passes
