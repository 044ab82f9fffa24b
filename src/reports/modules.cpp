#include <fmt/format.h>
#include <fmt/ranges.h>
#include <tenfold/show.h>

#include <algorithm>
#include <charconv>
#include <list>
#include <map>

namespace tenfold {
namespace {

struct Module {
  /// With the separator that follows it, unless it is a tensor.
  std::string label;
  const Archive::Entry* tensor = nullptr;
  std::list<Module> children{};
  std::map<std::string_view, Module*> by_label{};
  std::uint64_t elements = 0;
  std::uint64_t bytes = 0;
};

void insert(Module& root, const Archive::Entry& entry) {
  std::string_view name = entry.name;
  const Tensor& tensor = entry.tensor;
  constexpr unsigned deepest = 32;
  Module* module = &root;
  for (unsigned depth = 0; module->tensor == nullptr; ++depth) {
    const std::size_t end = depth < deepest ? name.find_first_of("./") : std::string_view::npos;
    const std::string_view label = end == std::string_view::npos ? name : name.substr(0, end + 1);
    Module*& child = module->by_label[label];
    if (child == nullptr)
      child = &module->children.emplace_back(std::string(label),
                                             end == std::string_view::npos ? &entry : nullptr);
    module = child;
    module->elements += tensor.size();
    module->bytes += tensor.nbytes();
    name.remove_prefix(label.size());
  }
}

std::string_view bare_label(const Module& module) {
  return std::string_view(module.label)
      .substr(0, module.label.size() - (module.tensor != nullptr ? 0 : 1));
}

/// Equal for modules whose tensors have the same names, types and shapes, in any order.
std::string structure_of(const Module& module) {
  if (module.tensor != nullptr) {
    const Tensor& tensor = module.tensor->tensor;
    return fmt::format("{} {} {}", to_string(tensor.dtype()), tensor.layout(),
                       to_string(tensor.shape()));
  }
  std::string text;
  for (const auto& [label, child] : module.by_label)
    text += fmt::format("{}:{}({})", label.size(), label, structure_of(*child));
  return text;
}

/// As in "0-3, 7".
std::string as_ranges(std::vector<std::uint64_t> numbers) {
  std::ranges::sort(numbers);
  std::vector<std::string> ranges;
  for (auto first = numbers.begin(); first != numbers.end();) {
    auto last = std::adjacent_find(first, numbers.end(), [](auto a, auto b) { return b != a + 1; });
    if (last == numbers.end()) --last;
    ranges.push_back(first == last ? fmt::to_string(*first) : fmt::format("{}-{}", *first, *last));
    first = last + 1;
  }
  return fmt::to_string(fmt::join(ranges, ", "));
}

/// Siblings that differ only in the number that their labels end with.
struct Fold {
  const Module* first;
  std::string_view stem;
  std::vector<std::uint64_t> numbers{};
};

std::vector<Fold> fold(const Module& parent) {
  std::vector<Fold> folds;
  std::map<std::pair<std::string_view, std::string>, std::size_t> known;
  for (const Module& child : parent.children) {
    const std::string_view label = bare_label(child);
    const std::string_view stem = label.substr(0, label.find_last_not_of("0123456789") + 1);
    std::uint64_t number = 0;
    const bool is_numbered = std::from_chars(stem.end(), label.end(), number).ec == std::errc();
    const std::size_t position =
        is_numbered ? known.try_emplace({stem, structure_of(child)}, folds.size()).first->second
                    : folds.size();
    if (position == folds.size()) folds.push_back({&child, stem});
    folds[position].numbers.push_back(number);
  }
  return folds;
}

void add_rows(const Module& parent, unsigned depth, std::vector<ModuleRow>& rows) {
  for (const auto& [first, stem, numbers] : fold(parent)) {
    const std::uint64_t count = numbers.size();
    std::string label = count == 1 ? std::string(bare_label(*first))
                                   : fmt::format("{}{{{}}}", stem, as_ranges(numbers));
    const Module* module = first;
    // A module with one child shares its row.
    for (; module->children.size() == 1; module = &module->children.front())
      (label += module->label.back()) += bare_label(module->children.front());
    rows.push_back(
        {depth, std::move(label), count, count * module->elements, count * module->bytes});
    if (module->tensor != nullptr) rows.back().first = *module->tensor;
    add_rows(*module, depth + 1, rows);
  }
}

}  // namespace

std::vector<ModuleRow> module_tree(const Archive& archive) {
  Module root;
  for (const auto& entry : archive) insert(root, entry);
  std::vector<ModuleRow> rows;
  add_rows(root, 0, rows);
  return rows;
}

}  // namespace tenfold
