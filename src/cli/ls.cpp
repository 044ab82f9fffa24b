#include <fmt/format.h>
#include <tenfold/error.h>
#include <tenfold/show.h>
#include <tenfold/text.h>
#include <tenfold/tree.h>

#include <algorithm>
#include <utility>

#include "cli/sources.h"
#include "cli/table.h"

namespace tenfold::cli {
namespace {

Value map_of(const Attributes& attributes) {
  return Value::Map(attributes.begin(), attributes.end());
}

/// What there is to say of one source.
struct Listing {
  Archive archive;
  /// Those that are shown, in their order.
  std::vector<Archive::Entry> tensors{};
  Attributes ties{};
  std::string scheme{};

  std::string tied_to(const std::string& name) const {
    const Value* first = ties.find(name);
    return first != nullptr ? first->as_string() : "";
  }
};

Listing list(const std::string& source, const Arguments& arguments) {
  using Entry = Archive::Entry;
  const std::vector<SortColumn<Entry>> columns{
      {"size", [](const Entry& each) { return static_cast<double>(each.tensor.nbytes()); }},
      {"name", [](const Entry& each) { return each.name; }},
      {"dtype", [](const Entry& each) { return type_of(each.tensor); }},
      {"shape", [](const Entry& each) { return static_cast<double>(each.tensor.size()); }},
      {"layout", [](const Entry& each) { return each.tensor.layout(); }}};
  Listing listing{open(source, arguments.open)};
  listing.tensors =
      ranked<Entry>({listing.archive.begin(), listing.archive.end()}, columns, arguments.ranking);
  // The tensors are as they are, whatever is wrong with the config or with the record of ties.
  const auto attempt = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      if (const auto& warn = arguments.open.execution.warn) warn(error.what());
    }
  };
  attempt([&] { listing.scheme = quantization_of(listing.archive); });
  attempt([&] { listing.ties = ties_of(listing.archive); });
  return listing;
}

std::string as_json(const Listing& listed) {
  const Archive& archive = listed.archive;
  // Each tensor becomes text at once, since a million of them as values would take far more memory.
  std::string tensors;
  for (const auto& [name, tensor] : listed.tensors) {
    Value::Map fields{{"name", name},
                      {"dtype", to_string(tensor.dtype())},
                      {"shape", Value::Array(tensor.shape().begin(), tensor.shape().end())},
                      {"layout", tensor.layout()},
                      {"nbytes", tensor.nbytes()}};
    if (!tensor.attributes().empty())
      fields.emplace_back("attributes", map_of(tensor.attributes()));
    if (const Value* first = listed.ties.find(name)) fields.emplace_back("tied_to", *first);
    tensors.append(tensors.empty() ? "" : ",").append(to_json(std::move(fields)));
  }
  Value::Map listing{{"format", archive.format()},
                     {"metadata", map_of(metadata_with_tree(archive))},
                     {"aliases", map_of(archive.aliases())}};
  if (!listed.scheme.empty()) listing.emplace_back("quantization", listed.scheme);
  if (const auto imports = imports_of(archive); !imports.empty())
    listing.emplace_back("imports", Value::Array(imports.begin(), imports.end()));
  std::string start = to_json(std::move(listing));
  start.back() = ',';
  tensors.insert(0, start + R"("tensors":[)").append("]}");
  return tensors;
}

constexpr std::size_t longest_value = 72;

std::string brief(const Value& value) {
  if (value.kind() == Value::Kind::string) return shortened(value.as_string(), longest_value);
  if (value.kind() == Value::Kind::floating && value.dtype() == DType::float32)
    return fmt::format("{}", static_cast<float>(value.as_double()));
  if (value.kind() != Value::Kind::array) return shortened(to_json(value), longest_value);
  const Value::Array& items = value.as_array();
  std::string text;
  for (const Value& item : items) {
    if (text.size() > longest_value / 2)
      return fmt::format("[{}, ...] ({} {})", shortened(text, longest_value),
                         fmt::group_digits(items.size()),
                         value.dtype() ? to_string(*value.dtype()) : "items");
    text += fmt::format(fmt::runtime(item.kind() == Value::Kind::string ? "{}\"{}\"" : "{}{}"),
                        text.empty() ? "" : ", ", brief(item));
  }
  return '[' + text + ']';
}

/// The scalars that a checkpoint keeps in dicts, such as its epoch.
void add_scalars(const Value& node, const std::string& path,
                 std::vector<std::vector<std::string>>& rows) {
  if (node.kind() != Value::Kind::array) return rows.push_back({path, brief(node)});
  const Value::Array& items = node.as_array();
  if (items[0] == "object") add_scalars(items[2], path, rows);
  for (std::size_t i = 1; (items[0] == "dict" || items[0] == "ordered") && i < items.size(); i += 2)
    add_scalars(items[i + 1], path + (path.empty() ? "" : ".") + brief(items[i]), rows);
}

Table checkpoint_table(const Archive& archive) {
  constexpr std::size_t most_rows = 20;
  std::vector<std::vector<std::string>> rows;
  add_scalars(tree_of(archive), "", rows);
  std::ranges::stable_sort(rows, {},
                           [](const auto& row) { return std::ranges::count(row[0], '.'); });
  Table table({{"CHECKPOINT"}, {"VALUE"}});
  for (const auto& row : std::span(rows).first(std::min(rows.size(), most_rows))) table.add(row);
  if (rows.size() > most_rows)
    table.add({"...", fmt::format("and {} more", rows.size() - most_rows)});
  return table;
}

std::string module_table(const Listing& listing) {
  Table table(
      {{"MODULE"}, {"TIMES", true}, {"DTYPE"}, {"SHAPE"}, {"PARAMETERS", true}, {"SIZE", true}});
  for (const auto& [depth, label, times, elements, bytes, first] : module_tree(listing.archive)) {
    const bool is_tied = first && listing.ties.find(first->name) != nullptr;
    table.add({std::string(std::size_t{2} * depth, ' ') + label + (is_tied ? " (tied)" : ""),
               times == 1 ? "" : fmt::format("{}x", times), first ? type_of(first->tensor) : "",
               first ? to_string(first->tensor.shape()) : "",
               fmt::to_string(fmt::group_digits(elements)), format_size(bytes)});
  }
  return table.render(output_width());
}

std::string tensor_table(const Listing& listing) {
  Table table({{"NAME"}, {"DTYPE"}, {"SHAPE"}, {"LAYOUT"}, {"SIZE", true}, {"TIED TO"}});
  for (const auto& [name, tensor] : listing.tensors) {
    const bool is_plain = tensor.layout() == layouts::dense || !tensor.block_type().empty();
    table.add({name, type_of(tensor), to_string(tensor.shape()), is_plain ? "" : tensor.layout(),
               format_size(tensor.nbytes()), listing.tied_to(name)});
  }
  return table.render();
}

std::string as_tables(const Listing& listing, bool as_tree) {
  const Archive& archive = listing.archive;
  const std::string& scheme = listing.scheme;
  const auto width = as_tree ? output_width() : std::nullopt;
  Table metadata({{"METADATA"}, {"VALUE"}});
  std::string checkpoint;
  for (const auto& [key, value] : metadata_with_tree(archive)) {
    try {
      if (key == "tenfold.tree/1") checkpoint = checkpoint_table(archive).render(width);
      if (key != "tenfold.tree/1") metadata.add({key, brief(value)});
    } catch (const Error& error) {
      metadata.add({key, error.message()});
    }
  }
  Table aliases({{"ALIAS"}, {"NAME"}});
  for (const auto& [alias, name] : archive.aliases()) aliases.add({alias, name.as_string()});
  Table imports({{"UNPICKLING WOULD IMPORT"}});
  for (const std::string& name : imports_of(archive)) imports.add({name});
  std::uint64_t elements = 0;
  std::uint64_t bytes = 0;
  for (const auto& [name, tensor] : archive) {
    elements += tensor.size();
    bytes += tensor.nbytes();
  }
  std::string text;
  for (const std::string& rows :
       {metadata.render(width), checkpoint, imports.render(), aliases.render(width),
        as_tree ? module_table(listing) : tensor_table(listing)}) {
    if (!rows.empty()) text += rows + '\n';
  }
  return text + fmt::format("{}{}: {}, {}, {}\n", archive.format(),
                            scheme.empty() ? "" : ", quantized by " + printable(scheme),
                            count_of(archive.size(), "tensor"), count_of(elements, "element"),
                            format_size(bytes));
}

}  // namespace

Exit ls(const Arguments& arguments, Console& console) {
  if (arguments.tree && arguments.ranking.is_asked())
    throw Error(ErrorKind::invalid_argument, "--sort and --top are for the list, not for --tree");
  bool is_first = true;
  return for_each_source(arguments, console, [&](const std::string& source) {
    const Listing listing = list(source, arguments);
    if (arguments.json) return Finding{as_json(listing)};
    const std::string title = fmt::format("{}{}:\n", std::exchange(is_first, false) ? "" : "\n",
                                          printable(display_name(source)));
    return Finding{(arguments.paths.size() > 1 ? title : "") + as_tables(listing, arguments.tree)};
  });
}

}  // namespace tenfold::cli
