#include "passes/metadata.h"

#include <tenfold/open.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "codecs/json.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/file.h"
#include "io/text.h"
#include "model/records.h"
#include "passes/checksums.h"
#include "passes/ties.h"

namespace tenfold::passes {
namespace {

std::optional<Value> as_json(std::string_view text) try {
  return codecs::parse_json(text, Limits().max_nesting);
} catch (const Error&) {
  return std::nullopt;
}

/// A number typed in decimal means the nearest float32.
Value rounded_to_float(const Value& value) {
  if (value.kind() == Value::Kind::floating && std::isfinite(static_cast<float>(value.as_double())))
    return static_cast<float>(value.as_double());
  if (value.kind() != Value::Kind::array) return value;
  Value::Array items;
  std::ranges::transform(value.as_array(), std::back_inserter(items), rounded_to_float);
  return items;
}

std::optional<Value> in_type(const Value& value, DType dtype) {
  return (dtype == DType::float32 ? rounded_to_float(value) : value).with_type(dtype);
}

/// In the types that llama.cpp has for most of its keys.
Value guess_type(std::string_view key, const std::string& text) {
  const auto has = [&](std::string_view word) { return key.find(word) != std::string_view::npos; };
  constexpr std::array real_words{"freq_base",   "epsilon",   "scale",     "factor",
                                  "softcapping", "clamp_kqv", "alibi_bias"};
  constexpr std::array number_words{"alignment", "file_type", "quantization_version", "count",
                                    "sampling"};
  const auto json = as_json(text);
  if (auto real = json && std::ranges::any_of(real_words, has) ? in_type(*json, DType::float32)
                                                               : std::nullopt)
    return *std::move(real);
  const bool is_text = key.starts_with("general.") && std::ranges::none_of(number_words, has) &&
                       !text.starts_with('[');
  if (!json || is_text || json->kind() == Value::Kind::null || json->kind() == Value::Kind::map)
    return text;
  using enum DType;
  for (const DType dtype :
       {json->kind() == Value::Kind::array ? int32 : uint32, int32, int64, uint64, float32}) {
    if (auto typed = in_type(*json, dtype)) return *std::move(typed);
  }
  return *json;
}

void set_key(Attributes& metadata, const std::string& key, const std::string& text,
             std::optional<DType> given, bool guesses_types) {
  const Value* old = metadata.find(key);
  const bool was_array = old != nullptr && old->kind() == Value::Kind::array;
  const auto dtype = given || old == nullptr ? given : old->dtype();
  if (!dtype || (dtype == DType::string && !was_array)) {
    metadata.set(key, !dtype && (guesses_types || was_array) ? guess_type(key, text) : Value(text));
    return;
  }
  const auto json = as_json(text);
  const auto typed = json ? in_type(*json, *dtype) : std::nullopt;
  if (!typed) {
    fail(ErrorKind::invalid_argument,
         "the metadata {} takes {}{}, which {} is not; give another type as KEY:TYPE=VALUE",
         quote(key), was_array ? "a JSON list of " : "", to_string(*dtype), quote(text));
  }
  metadata.set(key, *typed);
}

}  // namespace

Archive edit_metadata(Archive archive, std::span<const MetadataEdit> edits, bool guesses_types) {
  for (const auto& [key, text, dtype, is_json] : edits) {
    if (key.empty()) fail(ErrorKind::invalid_argument, "a metadata key cannot be empty");
    if (text && is_json && !dtype && !guesses_types && archive.metadata().find(key) == nullptr) {
      archive.metadata().set(key, as_json(*text).value_or(Value(*text)));
    } else if (text) {
      set_key(archive.metadata(), key, *text, dtype, guesses_types);
    } else {
      archive.metadata().erase(key);
    }
  }
  return archive;
}

Archive drop_removed_records(Archive archive, std::span<const MetadataEdit> edits) {
  for (const MetadataEdit& edit : edits) {
    if (edit.text) continue;
    if (edit.key == checksums_key) archive = forget_checksums(std::move(archive));
    if (edit.key == ties_key) archive = forget_ties(std::move(archive));
    if (edit.key == tree_key) {
      archive.metadata().erase(tree_key);
      recorded_tree(archive) = nullptr;
    }
  }
  return archive;
}

}  // namespace tenfold::passes

tenfold::MetadataEdit tenfold::parse_metadata_edit(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos || equals == 0)
    fail(ErrorKind::invalid_argument, "metadata is set as KEY=VALUE and removed as KEY=, not {}",
         quote(assignment));
  const std::string key(assignment.substr(0, equals));
  const std::string text(assignment.substr(equals + 1));
  if (const std::size_t colon = key.rfind(':'); colon != std::string::npos) {
    if (const auto dtype = dtype_named(key.substr(colon + 1)))
      return {key.substr(0, colon), text, dtype};
  }
  return {key, text.empty() ? std::nullopt : std::optional(text)};
}

tenfold::MetadataEdit tenfold::read_metadata_edit(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos || equals == 0)
    fail(ErrorKind::invalid_argument, "metadata is taken from a file as KEY=FILE, not {}",
         quote(assignment));
  const std::filesystem::path path = assignment.substr(equals + 1);
  const std::string text = io::read_text(io::File(path), Limits().max_header_bytes);
  return {std::string(assignment.substr(0, equals)), text, DType::string};
}
