#include "cli/flags.h"

#include <fmt/ranges.h>
#include <tenfold/error.h>
#include <tenfold/formats.h>
#include <tenfold/text.h>

#include <map>

namespace tenfold::cli {
namespace {

constexpr const char* choosing = "Choosing tensors";
constexpr const char* printing = "Output";

void set_limit(Limits& limits, std::string_view assignment) {
  const std::map<std::string_view, std::uint64_t*> fields{
      {"max_rank", &limits.max_rank},
      {"max_nesting", &limits.max_nesting},
      {"max_tensors", &limits.max_tensors},
      {"max_header_bytes", &limits.max_header_bytes}};
  const auto equals = assignment.find('=');
  const auto field = fields.find(assignment.substr(0, equals));
  if (equals == std::string_view::npos || field == fields.end())
    throw Error(ErrorKind::invalid_argument,
                "--limit takes a limit's name and a number, as in max_tensors=1000; see --help");
  *field->second = parse_size(assignment.substr(equals + 1));
}

std::string writable_formats(std::string_view separator) {
  std::vector<std::string_view> ids;
  for (const FormatInfo& format : all_formats()) {
    if (format.is_writable) ids.push_back(format.id);
  }
  return fmt::to_string(fmt::join(ids, separator));
}

}  // namespace

template <class Field>
CLI::Option* Flags::value(const char* name, const char* placeholder, Field& field,
                          const std::string& help) {
  return app_.add_option(name, field, help)->option_text(placeholder)->group(group_);
}

template <class Field, class Parse>
void Flags::parsed(const char* name, const char* placeholder, Field& field, Parse parse,
                   const std::string& help) {
  const auto assign = [&field, parse](const std::string& text) { field = parse(text); };
  app_.add_option_function<std::string>(name, assign, help)
      ->option_text(placeholder)
      ->group(group_);
}

void Flags::repeatable(const char* name, const char* placeholder, std::vector<std::string>& values,
                       const std::string& help) {
  const auto append = [&values](const std::string& given) { values.push_back(given); };
  app_.add_option_function<std::string>(name, append, help + "; repeatable")
      ->trigger_on_parse()
      ->option_text(placeholder)
      ->group(group_);
}

void Flags::flag(const char* name, bool& field, const char* help) {
  app_.add_flag(name, field, help)->group(group_);
}

void Flags::add_common() {
  OpenOptions& open = arguments_.open;
  group_ = choosing;
  value("--select", "BRANCH", open.select,
        "Take one branch of a checkpoint, such as model, as the whole");
  repeatable("--include", "GLOB", open.include, "Take only tensors whose names match");
  repeatable("--exclude", "GLOB", open.exclude, "Leave out tensors whose names match");
  group_ = "General";
  value("--threads", "N", arguments_.threads, "Use at most N threads (default: every usable CPU)");
  flag("-q,--quiet", arguments_.quiet, "Print no warnings, progress or reports of success");
  value("--formats", "IDS", open.limits.formats, "Open only these formats, as in safetensors,gguf")
      ->delimiter(',')
      ->allow_extra_args(false);
  app_.add_option_function<std::string>(
          "--limit", [&open](const std::string& given) { set_limit(open.limits, given); },
          "Set max_rank, max_nesting, max_tensors or max_header_bytes; repeatable")
      ->trigger_on_parse()
      ->option_text("NAME=N")
      ->group(group_);
  app_.set_help_flag("-h,--help", "Print this help")->group(group_);
}

void Flags::add_json() {
  group_ = printing;
  flag("--json", arguments_.json, "Print the result as JSON");
}

void Flags::add_ranking(const std::string& columns) {
  group_ = printing;
  value("--sort", "COLUMN", arguments_.ranking.column, "Order the rows by " + columns);
  const auto parse_count = [](const std::string& text) {
    if (text.empty() || text.find_first_not_of("0123456789") != std::string::npos ||
        parse_size(text) == 0)
      throw Error(ErrorKind::invalid_argument, "--top takes a whole number of 1 or more");
    return parse_size(text);
  };
  parsed("--top", "N", arguments_.ranking.top, parse_count,
         "Show only the first N rows, by default by " + columns.substr(0, columns.find(',')));
}

void Flags::add_dequantize() {
  group_ = choosing;
  flag("--dequantize", arguments_.open.dequantize, "Take quantized weights by their values");
}

void Flags::add_html() {
  group_ = printing;
  value("--html", "FILE", arguments_.html, "Also write a web page");
}

void Flags::add_for_ls() {
  group_ = printing;
  flag("--tree", arguments_.tree, "Group by module, and show repeated layers once");
  add_ranking("size, name, dtype, shape or layout");
}

void Flags::add_for_show() { add_dequantize(); }

void Flags::add_for_stats() {
  group_ = printing;
  flag("--check", arguments_.check, "Exit with 1 if any value is NaN or Inf");
  add_ranking("max, min, mean, std, zeros, nan, inf, name, dtype, shape or size");
  add_html();
  add_dequantize();
}

void Flags::add_for_diff() {
  group_ = "Comparing";
  value("--atol", "X", arguments_.atol, "Allow this absolute error, and other dtypes");
  value("--rtol", "X", arguments_.rtol, "Allow this error relative to B, and other dtypes");
  repeatable("--rename", "REGEX=TEXT", arguments_.rename, "Rename the tensors of A");
  flag("--metadata", arguments_.metadata, "Metadata and plain values must be equal too");
  add_ranking("rel_error, max_abs, cosine, elements, name, dtype, shape or differs_in");
  add_html();
  add_dequantize();
}

void Flags::add_for_hash() {
  group_ = printing;
  value("--algorithm", "NAME", arguments_.algorithm, "xxh3 (default) or sha256");
}

void Flags::add_types() {
  SaveOptions& save = arguments_.save;
  group_ = "Types";
  parsed(
      "--dtype", "T", save.dtype, parse_dtype,
      "Cast floating tensors to bf16, f16, f32, f64, float8_e4m3fn, float8_e5m2 or another dtype");
  parsed("--cast", "POLICY", save.cast, parse_casting, "exact, round (default) or saturate");
  value("--quantize", "Q", save.quantize,
        "For a GGUF: q8_0, q6_k, q5_k_m, q5_k_s, q5_1, q5_0, q4_k_m, q4_k_s, q4_1, q4_0, q3_k_l, "
        "q3_k_m, q3_k_s or q2_k. For a model folder: fp8_dynamic or fp8_block");
  value("--imatrix", "FILE", arguments_.imatrix, "Quantize a GGUF model by this importance matrix");
  repeatable("--tensor-type", "GLOB=T", arguments_.tensor_type,
             "Give matching tensors a dtype, a block type or keep");
  flag("--dequantize", save.dequantize, "Write quantized tensors as floats");
  flag("--densify", save.densify, "Write sparse tensors as dense");
}

void Flags::add_model_edits() {
  group_ = "Model and metadata";
  repeatable("--lora", "ADAPTER[:X]", arguments_.lora, "Merge a LoRA adapter, at strength X");
  value("--config-from", "MODEL", arguments_.config_from,
        "Make a model, with the config and tokenizer of this one");
  flag("--tensors-only", arguments_.tensors_only, "Take only the tensors from a model");
  repeatable("--rename", "REGEX=TEXT", arguments_.rename, "Replace matches in names");
  repeatable("--meta", "KEY=VALUE", arguments_.meta,
             "Set metadata; KEY= removes, KEY:TYPE=VALUE gives a type");
  repeatable("--meta-file", "KEY=FILE", arguments_.meta_file, "Set metadata to the text of a file");
}

void Flags::add_files() {
  SaveOptions& save = arguments_.save;
  group_ = "Files";
  value("--format", "ID", save.format,
        "One of " + writable_formats(", ") + " (default: by the extension of DST)");
  parsed("--max-shard-size", "SIZE", save.max_shard_size, parse_size,
         "Split into shards, as in 5GB");
  app_.add_flag("--compress{default}", save.compress,
                "zt: zstd (default) or planes, which suits floats best. zarr: zstd. npz, hdf5 and "
                "carton: deflate")
      ->option_text("[=METHOD]")
      ->group(group_);
  flag("--checksum", save.checksum, "Store a digest of each tensor, for verify");
  parsed("--align", "N", save.align, parse_size, "Start tensors at multiples of N bytes");
  auto* external = app_.add_flag_callback(
      "--external-data", [&save] { save.external_data = true; },
      "onnx: put the weights in DST.data");
  external->group(group_);
  app_.add_flag_callback(
          "--inline-data", [&save] { save.external_data = false; }, "onnx: put the weights in DST")
      ->excludes(external)
      ->group(group_);
  parsed("--base", "FILE", save.base, std::identity(),
         "zt: refer to the tensors that FILE holds already");
  flag("--append", save.append, "zt: add the tensors to DST");
}

void Flags::add_writing() {
  group_ = "Writing";
  flag("--dry-run", arguments_.dry_run, "Print the plan and write nothing");
  flag("-f,--force", arguments_.force, "Replace DST if it exists");
  flag("--strict", arguments_.save.strict, "Fail if anything at all would be left out");
  flag("--sync", arguments_.save.durable, "Sync to disk before finishing");
}

void Flags::add_for_convert() {
  add_types();
  add_model_edits();
  add_files();
  add_writing();
}

void Flags::add_for_blend() {
  group_ = "Blending";
  value("--method", "NAME", arguments_.method, "linear (default), slerp or add");
  value("--weights", "W,...", arguments_.weights, "One for each source, as in 0.3,0.7")
      ->delimiter(',')
      ->allow_extra_args(false);
  value("--base-model", "SRC", arguments_.base_model,
        "add: the model that the sources were tuned from");
  add_for_convert();
}

std::vector<Flag> flags_of(const CLI::App& app) {
  const std::map<std::string, std::string> values{
      {"format", writable_formats(" ")},
      {"dtype", "bfloat16 float16 float32 float64 float8_e4m3fn float8_e5m2"},
      {"cast", "exact round saturate"},
      {"algorithm", "xxh3 sha256"},
      {"method", "linear slerp add"},
      {"quantize",
       "q8_0 q4_0 q4_1 q5_0 q5_1 q2_k q3_k_s q3_k_m q3_k_l q4_k_s q4_k_m q5_k_s q5_k_m q6_k "
       "fp8_dynamic fp8_block"}};
  std::vector<Flag> flags;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) {
      flags.push_back({.name = name,
                       .letter = option->get_snames().empty() ? "" : option->get_snames()[0],
                       .placeholder = option->get_option_text(),
                       .group = option->get_group(),
                       .help = option->get_description(),
                       .takes_value = option->get_items_expected_max() != 0,
                       .values = values.contains(name) ? values.at(name) : ""});
    }
  }
  return flags;
}

}  // namespace tenfold::cli
