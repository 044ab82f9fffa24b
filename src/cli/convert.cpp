#include <fmt/format.h>
#include <tenfold/blend.h>
#include <tenfold/convert.h>
#include <tenfold/error.h>
#include <tenfold/text.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/table.h"

namespace tenfold::cli {
namespace {

std::string as_table(const SavePlan::File& file) {
  Table table({{"NAME"}, {"DTYPE"}, {"SHAPE"}, {"SIZE", true}, {"OFFSET", true}});
  for (const auto& tensor : file.tensors) {
    table.add({tensor.name, std::string(to_string(tensor.dtype)), to_string(tensor.shape),
               format_size(tensor.nbytes), tensor.offset ? std::to_string(*tensor.offset) : ""});
  }
  return table.render();
}

std::string summary(const SavePlan& plan, const SavePlan::File& file) {
  const bool is_index = plan.files.size() > 1 && file.tensors.empty();
  return fmt::format(
      "{}: {}{}\n", printable(file.path.native()),
      is_index ? "the file to open"
               : fmt::format("{}, {}", plan.format, count_of(file.tensors.size(), "tensor")),
      file.size ? ", " + format_size(*file.size) : "");
}

/// A line for each file, but one line for a run of many shards.
std::string describe_written(const SavePlan& plan) {
  constexpr std::ptrdiff_t most_listed = 3;
  std::string text;
  for (auto first = plan.files.begin(); first != plan.files.end();) {
    const auto end = std::find_if(first, plan.files.end(), [&](const SavePlan::File& file) {
      return file.tensors.empty() || file.path.parent_path() != first->path.parent_path();
    });
    if (end - first <= most_listed) {
      text += "wrote " + summary(plan, *first++);
      continue;
    }
    std::uint64_t tensors = 0;
    std::uint64_t size = 0;
    std::vector<std::filesystem::path> paths;
    for (; first != end; ++first) {
      tensors += first->tensors.size();
      size += first->size.value_or(0);
      paths.push_back(first->path);
    }
    text += fmt::format("wrote {} and {} more shards: {}, {}, {}\n",
                        printable(std::ranges::min(paths).native()), paths.size() - 1, plan.format,
                        count_of(tensors, "tensor"), format_size(size));
  }
  return text;
}

/// A dry run names every file. Otherwise a long list is cut short.
std::string file_list(std::string_view verb, const std::vector<std::string>& names, bool whole) {
  constexpr std::size_t most_named = 8;
  if (names.empty()) return "";
  const std::size_t named = whole ? names.size() : std::min(names.size(), most_named);
  std::string text = fmt::format("{} {}:", verb, count_of(names.size(), "file"));
  for (std::size_t i = 0; i < named; ++i)
    text += fmt::format("{} {}", i == 0 ? "" : ",", printable(names[i]));
  return text + (named < names.size() ? ", ...\n" : "\n");
}

ConvertOptions convert_options(const Arguments& arguments) {
  if (arguments.paths.size() < 2)
    throw Error(ErrorKind::invalid_argument, "DST is required; see --help");
  for (const char* method : {"planes", "zstd", "deflate"}) {
    if (arguments.save.compress == "default" && std::ranges::count(arguments.paths, method) != 0)
      throw Error(ErrorKind::invalid_argument,
                  fmt::format("write --compress={0} for the method, or ./{0} for a path", method));
  }
  ConvertOptions options{.include = arguments.open.include,
                         .exclude = arguments.open.exclude,
                         .save = arguments.save,
                         .limits = arguments.open.limits,
                         .force = arguments.force,
                         .dry_run = arguments.dry_run,
                         .config_from = arguments.config_from,
                         .tensors_only = arguments.tensors_only,
                         .imatrix = arguments.imatrix,
                         .select = arguments.open.select};
  options.save.replace_read_only = arguments.force;
  std::ranges::transform(arguments.rename, std::back_inserter(options.rename), parse_rename);
  std::ranges::transform(arguments.meta, std::back_inserter(options.meta), parse_metadata_edit);
  std::ranges::transform(arguments.meta_file, std::back_inserter(options.meta), read_metadata_edit);
  std::ranges::transform(arguments.tensor_type, std::back_inserter(options.tensor_type),
                         parse_tensor_type);
  std::ranges::transform(arguments.lora, std::back_inserter(options.lora), parse_lora);
  return options;
}

std::vector<Source> sources_of(const Arguments& arguments) {
  return {arguments.paths.begin(), arguments.paths.end() - 1};
}

Exit report(const SavePlan& plan, const Arguments& arguments, Console& console) {
  if (arguments.json) {
    console.result(to_json(plan) + '\n');
    return Exit::ok;
  }
  if (arguments.dry_run) {
    for (const auto& file : plan.files)
      console.result(as_table(file) + "would write " + summary(plan, file));
    console.result(file_list("would copy", plan.copied, true) +
                   file_list("would leave out", plan.left_out, true));
  } else {
    console.success(describe_written(plan) + file_list("copied", plan.copied, false) +
                    file_list("left out", plan.left_out, false));
  }
  return Exit::ok;
}

}  // namespace

Exit convert(const Arguments& arguments, Console& console) {
  const ConvertOptions options = convert_options(arguments);
  if (!arguments.dry_run) defer_interrupts();
  return report(tenfold::convert(sources_of(arguments), arguments.paths.back(), options), arguments,
                console);
}

Exit blend(const Arguments& arguments, Console& console) {
  BlendOptions options{.method = parse_blend_method(arguments.method),
                       .weights = arguments.weights,
                       .convert = convert_options(arguments)};
  if (!arguments.base_model.empty()) options.base_model = arguments.base_model;
  if (!arguments.dry_run) defer_interrupts();
  return report(tenfold::blend(sources_of(arguments), arguments.paths.back(), options), arguments,
                console);
}

}  // namespace tenfold::cli
