#include <fmt/format.h>
#include <tenfold/error.h>
#include <tenfold/text.h>
#include <tenfold/tree.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/modules.h"
#include "cli/table.h"

namespace tenfold::cli {
namespace {

Value map_of(const Attributes& attributes) {
  return Value::Map(attributes.begin(), attributes.end());
}

std::string as_json(const Archive& archive, const std::string& scheme) {
  Value::Array tensors;
  for (const auto& [name, tensor] : archive) {
    Value::Map fields{{"name", name},
                      {"dtype", to_string(tensor.dtype())},
                      {"shape", Value::Array(tensor.shape().begin(), tensor.shape().end())},
                      {"layout", tensor.layout()},
                      {"nbytes", tensor.nbytes()}};
    if (!tensor.attributes().empty())
      fields.emplace_back("attributes", map_of(tensor.attributes()));
    tensors.emplace_back(std::move(fields));
  }
  Value::Map listing{{"format", archive.format()},
                     {"metadata", map_of(metadata_with_tree(archive))},
                     {"aliases", map_of(archive.aliases())},
                     {"tensors", std::move(tensors)}};
  if (!scheme.empty()) listing.emplace_back("quantization", scheme);
  return to_json(std::move(listing)) + '\n';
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

std::string as_tables(const Archive& archive, const std::string& scheme, bool as_tree) {
  Table metadata({{"METADATA"}, {"VALUE"}});
  std::string checkpoint;
  for (const auto& [key, value] : metadata_with_tree(archive)) {
    try {
      if (key == "tenfold.tree/1") checkpoint = checkpoint_table(archive).render();
      if (key != "tenfold.tree/1") metadata.add({key, brief(value)});
    } catch (const Error& error) {
      metadata.add({key, error.message()});
    }
  }
  Table aliases({{"ALIAS"}, {"NAME"}});
  for (const auto& [alias, name] : archive.aliases()) aliases.add({alias, name.as_string()});
  Table tensors({{"NAME"}, {"DTYPE"}, {"SHAPE"}, {"LAYOUT"}, {"SIZE", true}});
  std::uint64_t elements = 0;
  std::uint64_t bytes = 0;
  for (const auto& [name, tensor] : archive) {
    tensors.add(
        {name, type_of(tensor), to_string(tensor.shape()),
         tensor.layout() == layouts::dense || !tensor.block_type().empty() ? "" : tensor.layout(),
         format_size(tensor.nbytes())});
    elements += tensor.size();
    bytes += tensor.nbytes();
  }
  std::string text;
  for (const std::string& rows : {metadata.render(), checkpoint, aliases.render(),
                                  as_tree ? module_tree(archive) : tensors.render()}) {
    if (!rows.empty()) text += rows + '\n';
  }
  return text + fmt::format("{}{}: {}, {}, {}\n", archive.format(),
                            scheme.empty() ? "" : ", quantized by " + printable(scheme),
                            count_of(archive.size(), "tensor"), count_of(elements, "element"),
                            format_size(bytes));
}

}  // namespace

Exit ls(const Arguments& arguments, Console& console) {
  const Archive archive = open(arguments.source, arguments.open);
  std::string scheme;
  try {
    scheme = quantization_of(archive);
  } catch (const Error& error) {
    // The tensors are as they are, whatever is wrong with the config.
    if (const auto& warn = arguments.open.execution.warn) warn(error.what());
  }
  console.result(arguments.json ? as_json(archive, scheme)
                                : as_tables(archive, scheme, arguments.tree));
  return Exit::ok;
}

}  // namespace tenfold::cli
