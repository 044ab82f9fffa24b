#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "handle.h"

namespace tenfold::python {
namespace {

SaveOptions to_options(const nb::dict& options) {
  return {.format = field<std::string>(options, "format"),
          .dtype = parse_optional_dtype(field<std::optional<std::string>>(options, "dtype")),
          .cast = parse_casting(field<std::string>(options, "cast")),
          .dequantize = field<bool>(options, "dequantize"),
          .densify = field<bool>(options, "densify"),
          .quantize = field<std::string>(options, "quantize"),
          .external_data = field<std::optional<bool>>(options, "external_data"),
          .base = field<std::filesystem::path>(options, "base"),
          .append = field<bool>(options, "append"),
          .align = parse_size(field<std::string>(options, "align")),
          .compress = field<std::string>(options, "compress"),
          .checksum = field<bool>(options, "checksum"),
          .max_shard_size = parse_size(field<std::string>(options, "max_shard_size")),
          .strict = field<bool>(options, "strict"),
          .durable = field<bool>(options, "durable"),
          .force = field<bool>(options, "force"),
          .execution =
              python_execution(field<unsigned>(options, "threads"), field<bool>(options, "quiet")),
          .replace_read_only = field<bool>(options, "replace_read_only")};
}

/// A metadata edit is a tuple of its fields, or text as the command line takes it.
ConvertOptions to_convert_options(const nb::dict& given) {
  ConvertOptions options{.include = names_from(given["include"]),
                         .exclude = names_from(given["exclude"]),
                         .rename = renames_from(given["rename"]),
                         .save = to_options(given),
                         .force = field<bool>(given, "force"),
                         .dry_run = field<bool>(given, "dry_run"),
                         .config_from = field<std::filesystem::path>(given, "config_from"),
                         .tensors_only = field<bool>(given, "tensors_only"),
                         .imatrix = field<std::filesystem::path>(given, "imatrix"),
                         .select = from_name(given["select"])};
  for (const nb::handle adapter : given["lora"]) {
    options.lora.push_back(
        nb::isinstance<nb::str>(adapter)
            ? parse_lora(from_name(adapter))
            : Lora{nb::cast<std::filesystem::path>(adapter[0]), nb::cast<double>(adapter[1])});
  }
  for (const std::string& rule : names_from(given["tensor_type"]))
    options.tensor_type.push_back(parse_tensor_type(rule));
  for (const nb::handle edit : given["meta"]) {
    if (!nb::isinstance<nb::tuple>(edit)) {
      options.meta.push_back(parse_metadata_edit(from_name(edit)));
      continue;
    }
    options.meta.push_back(
        {from_name(edit[0]), edit[1].is_none() ? std::nullopt : std::optional(from_name(edit[1])),
         parse_optional_dtype(nb::cast<std::optional<std::string>>(edit[2])), true});
  }
  for (const std::string& edit : names_from(given["meta_file"]))
    options.meta.push_back(read_metadata_edit(edit));
  return options;
}

std::vector<Source> to_sources(const nb::list& given) {
  std::vector<Source> sources;
  for (const nb::handle source : given) {
    if (nb::isinstance<Archive>(source)) {
      sources.emplace_back(nb::cast<const Archive&>(source));
    } else {
      sources.emplace_back(nb::cast<std::filesystem::path>(source));
    }
  }
  return sources;
}

/// Returns the plan of a dry run as JSON, and otherwise nothing.
std::optional<std::string> convert_to_path(const nb::list& given,
                                           const std::filesystem::path& target,
                                           const nb::dict& keywords) {
  const ConvertOptions options = to_convert_options(keywords);
  std::vector<Source> sources = to_sources(given);
  return released([&] {
    const SavePlan plan = convert(std::move(sources), target, options);
    return options.dry_run ? std::optional(to_json(plan)) : std::nullopt;
  });
}

/// As `convert_to_path`. `base_model` has one source or none.
std::optional<std::string> blend_to_path(const nb::list& given, const std::filesystem::path& target,
                                         std::string_view method, std::vector<double> weights,
                                         const nb::list& base_model, const nb::dict& keywords) {
  BlendOptions options{.method = parse_blend_method(method),
                       .weights = std::move(weights),
                       .convert = to_convert_options(keywords)};
  for (Source& source : to_sources(base_model)) options.base_model = std::move(source);
  std::vector<Source> sources = to_sources(given);
  return released([&] {
    const SavePlan plan = blend(std::move(sources), target, options);
    return options.convert.dry_run ? std::optional(to_json(plan)) : std::nullopt;
  });
}

nb::bytes convert_to_bytes(const nb::list& given, const nb::dict& keywords) {
  const ConvertOptions options = to_convert_options(keywords);
  std::vector<Source> sources = to_sources(given);
  const Buffer bytes = released([&] { return convert_to_buffer(std::move(sources), options); });
  return nb::bytes(bytes.data(), bytes.size());
}

}  // namespace

void bind_save(nb::module_& module) {
  module.def("convert", convert_to_path);
  module.def("blend", blend_to_path);
  module.def("convert_to_bytes", convert_to_bytes);
  module.def("format_of", format_of);
  module.def("all_formats", all_formats);
  module.def("display_name",
             [](const std::filesystem::path& path) { return to_name(display_name(path)); });
  nb::class_<FormatInfo>(module, "FormatInfo")
      .def_ro("id", &FormatInfo::id)
      .def_ro("holds_metadata", &FormatInfo::holds_metadata)
      .def_ro("has_typed_metadata", &FormatInfo::has_typed_metadata)
      .def_ro("holds_tree", &FormatInfo::holds_tree)
      .def_ro("holds_nested", &FormatInfo::holds_nested);

  // The Python class holds a lock around every call.
  nb::class_<Writer>(module, "Writer")
      .def("__init__", [](Writer* self, const std::filesystem::path& path,
                          const nb::dict& given) { new (self) Writer(path, to_options(given)); })
      .def("add",
           [](Writer& self, nb::handle name, const Handle& handle) {
             released([&, key = from_name(name)] { self.add(key, handle.tensor); });
           })
      .def("declare",
           [](Writer& self, nb::handle name, std::string_view dtype, Shape shape) {
             self.declare(from_name(name), parse_dtype(dtype), std::move(shape));
           })
      .def("append",
           [](Writer& self, const Handle& chunk) { released([&] { self.append(chunk.tensor); }); })
      .def("commit",
           [](Writer& self, const Archive& holder) {
             self.metadata() = holder.metadata();
             released([&] { self.commit(); });
           })
      .def("abort", [](Writer& self) { const Writer dropped = std::move(self); });
}

}  // namespace tenfold::python
