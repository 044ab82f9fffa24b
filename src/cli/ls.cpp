#include <fmt/core.h>
#include <tenfold/text.h>

#include "cli/commands.h"
#include "cli/table.h"

namespace tenfold::cli {
namespace {

Value map_of(const Attributes& attributes) {
  return Value::Map(attributes.begin(), attributes.end());
}

std::string as_json(const Archive& archive) {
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
  return to_json(Value::Map{{"format", archive.format()},
                            {"metadata", map_of(archive.metadata())},
                            {"aliases", map_of(archive.aliases())},
                            {"tensors", std::move(tensors)}}) +
         '\n';
}

std::string shortened(std::string text, std::size_t longest) {
  if (text.size() <= longest) return text;
  while (longest > 0 && (text[longest] & 0xc0) == 0x80) --longest;  // Cut between characters.
  return text.substr(0, longest) + "...";
}

std::string type_of(const Tensor& tensor) {
  const auto parts = tensor.parts();
  if (parts.size() != 1 || !parts[0].opaque) return std::string(to_string(tensor.dtype()));
  return "opaque " + shortened(parts[0].opaque->name, 30);
}

std::string as_tables(const Archive& archive) {
  Table metadata({{"METADATA"}, {"VALUE"}});
  for (const auto& [key, value] : archive.metadata()) {
    metadata.add(
        {key,
         shortened(value.kind() == Value::Kind::string ? value.as_string() : to_json(value), 80)});
  }
  Table aliases({{"ALIAS"}, {"NAME"}});
  for (const auto& [alias, name] : archive.aliases()) aliases.add({alias, name.as_string()});
  Table tensors({{"NAME"}, {"DTYPE"}, {"SHAPE"}, {"LAYOUT"}, {"SIZE", true}});
  std::uint64_t elements = 0;
  std::uint64_t bytes = 0;
  for (const auto& [name, tensor] : archive) {
    tensors.add({name, type_of(tensor), to_string(tensor.shape()),
                 tensor.layout() == layouts::dense ? "" : tensor.layout(),
                 format_size(tensor.nbytes())});
    elements += tensor.size();
    bytes += tensor.nbytes();
  }
  std::string text;
  for (const Table* table : {&metadata, &aliases, &tensors}) {
    if (const std::string rows = table->render(); !rows.empty()) text += rows + '\n';
  }
  return text + fmt::format("{}: {}, {}, {}\n", archive.format(),
                            count_of(archive.size(), "tensor"), count_of(elements, "element"),
                            format_size(bytes));
}

}  // namespace

Exit ls(const Arguments& arguments, Console& console) {
  const Archive archive = open(arguments.source, arguments.open);
  console.result(arguments.json ? as_json(archive) : as_tables(archive));
  return Exit::ok;
}

}  // namespace tenfold::cli
