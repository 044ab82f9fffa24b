// The results of operations as JSON, alone or inside a web page.
#include <tenfold/diff.h>
#include <tenfold/save.h>
#include <tenfold/stats.h>
#include <tenfold/verify.h>

#include "core/fail.h"
#include "core/text.h"
#include "os/files.h"
#include "stores/local/file_sink.h"

namespace tenfold {
namespace {

constexpr std::string_view page =
#include "page.html.inc"
    ;

template <class T>
Value or_null(const std::optional<T>& value) {
  return value ? Value(*value) : Value();
}

Value::Map tensor_fields(const Tensor& tensor) {
  return {{"dtype", to_string(tensor.dtype())},
          {"shape", Value::Array(tensor.shape().begin(), tensor.shape().end())},
          {"layout", tensor.layout()},
          {"nbytes", tensor.nbytes()}};
}

Value::Map named_fields(std::string_view name, const Tensor& tensor, const Value::Map& more = {}) {
  Value::Map fields = tensor_fields(tensor);
  fields.insert(fields.begin(), {"name", name});
  fields.insert(fields.end(), more.begin(), more.end());
  return fields;
}

Value histogram_value(const Histogram& histogram) {
  return Value::Map{{"low", histogram.low},
                    {"width", histogram.width},
                    {"counts", Value::Array(histogram.counts.begin(), histogram.counts.end())}};
}

/// Turns a tensor's name into the text to show for it.
using Spell = std::string (*)(std::string_view);

std::string as_it_is(std::string_view name) { return std::string(name); }

Value::Map stats_value(const Stats& stats, Spell spell) {
  Value::Array tensors;
  for (const TensorStats& each : stats.tensors) {
    tensors.emplace_back(
        named_fields(spell(each.name), each.tensor,
                     {{"min", each.min},
                      {"max", each.max},
                      {"mean", or_null(each.mean)},
                      {"std", or_null(each.std)},
                      {"zeros", each.zeros},
                      {"nan", each.nan},
                      {"inf", each.inf},
                      {"first_nonfinite", or_null(each.first_nonfinite)},
                      {"histogram", histogram_value(each.histogram)},
                      {"skipped", each.skipped.empty() ? Value() : Value(each.skipped)}}));
  }
  return {{"tensors", std::move(tensors)}};
}

Value differences_value(const Diff& diff, Spell spell) {
  Value::Array different;
  for (const Difference& each : diff.different) {
    different.emplace_back(Value::Map{{"name", spell(each.name)},
                                      {"reason", to_string(each.reason)},
                                      {"count", or_null(each.count)},
                                      {"max_abs", or_null(each.max_abs)},
                                      {"first_index", or_null(each.first_index)},
                                      {"rel_error", or_null(each.rel_error)},
                                      {"cosine", or_null(each.cosine)},
                                      {"errors", histogram_value(each.errors)},
                                      {"a", tensor_fields(each.a)},
                                      {"b", tensor_fields(each.b)}});
  }
  return different;
}

template <class Describe>
Value list_of(const Archive& archive, Describe describe) {
  Value::Array items;
  for (const auto& entry : archive) items.emplace_back(describe(entry));
  return items;
}

void save_page(Value::Map data, const std::filesystem::path& path, std::string_view title) {
  const bool is_named_as_page = lowercase(path.extension().native()).starts_with(".htm");
  if (!format_of(path).empty() || (!is_named_as_page && os::name_exists(path)))
    throw Error(ErrorKind::invalid_argument,
                "this is the name of a tensor file or some other, not of a web page")
        .in_file(path.native());
  data.emplace_back("title", printable(title));
  // Escape "<", so that no name in the data can close the page's script element.
  std::string json;
  for (const char c : to_json(std::move(data)))
    json += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  constexpr std::string_view marker = "{/*data*/}";
  stores::FileSink sink(path);
  sink.write(page.substr(0, page.find(marker)));
  sink.write(json);
  sink.write(page.substr(page.find(marker) + marker.size()));
  sink.finish(false);
  sink.publish(true);
}

}  // namespace

std::string to_json(const SavePlan& plan) {
  Value::Array files;
  for (const auto& file : plan.files) {
    Value::Array tensors;
    for (const auto& tensor : file.tensors) {
      tensors.emplace_back(
          Value::Map{{"name", tensor.name},
                     {"dtype", to_string(tensor.dtype)},
                     {"shape", Value::Array(tensor.shape.begin(), tensor.shape.end())},
                     {"nbytes", tensor.nbytes},
                     {"offset", or_null(tensor.offset)}});
    }
    files.emplace_back(Value::Map{{"path", file.path.native()},
                                  {"size", or_null(file.size)},
                                  {"tensors", std::move(tensors)}});
  }
  Value::Map fields{{"format", plan.format},
                    {"files", std::move(files)},
                    {"losses", Value::Array(plan.losses.begin(), plan.losses.end())}};
  if (!plan.copied.empty()) {
    fields.emplace_back("copied", Value::Array(plan.copied.begin(), plan.copied.end()));
    fields.emplace_back("left_out", Value::Array(plan.left_out.begin(), plan.left_out.end()));
  }
  return to_json(std::move(fields));
}

std::string to_json(const Verification& result) {
  Value::Array problems;
  for (const auto& [tensor, message] : result.problems)
    problems.emplace_back(Value::Map{{"tensor", or_null(tensor)}, {"message", message}});
  return to_json(Value::Map{{"ok", result.ok()},
                            {"checked", result.checked},
                            {"unchecked", result.unchecked},
                            {"problems", std::move(problems)}});
}

std::string to_json(const Stats& stats) { return to_json(stats_value(stats, as_it_is)); }

void save_html(const Stats& stats, const std::filesystem::path& path, std::string_view title) {
  save_page(stats_value(stats, printable), path, title);
}

std::string to_json(const Diff& diff) {
  const auto name = [](const Archive::Entry& entry) { return entry.name; };
  return to_json(Value::Map{{"equal", diff.equal()},
                            {"same", diff.same.size()},
                            {"only_a", list_of(diff.only_a, name)},
                            {"only_b", list_of(diff.only_b, name)},
                            {"different", differences_value(diff, as_it_is)},
                            {"values", Value::Array(diff.values.begin(), diff.values.end())},
                            {"metadata", Value::Array(diff.metadata.begin(), diff.metadata.end())},
                            {"only_cast", diff.only_cast}});
}

void save_html(const Diff& diff, const std::filesystem::path& path, std::string_view title) {
  const auto fields = [](const Archive::Entry& entry) {
    return named_fields(printable(entry.name), entry.tensor);
  };
  save_page({{"same", list_of(diff.same, fields)},
             {"only_a", list_of(diff.only_a, fields)},
             {"only_b", list_of(diff.only_b, fields)},
             {"different", differences_value(diff, printable)}},
            path, title);
}

}  // namespace tenfold
