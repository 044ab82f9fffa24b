#include "convert/edits.h"

#include <tenfold/merge.h>

#include <algorithm>

#include "core/fail.h"
#include "formats/table.h"
#include "model/records.h"
#include "passes/dequantize.h"
#include "passes/metadata.h"
#include "passes/rename.h"
#include "passes/select.h"
#include "passes/unite.h"

namespace tenfold {

OpenOptions reading_options(const ConvertOptions& options) {
  return {.strict = options.save.strict,
          .limits = options.limits,
          .execution = options.save.execution,
          .select = options.select};
}

std::vector<Archive> open_sources(std::vector<Source> sources, const ConvertOptions& options) {
  std::vector<Archive> archives;
  archives.reserve(sources.size());
  for (Source& source : sources)
    archives.push_back(std::visit(
        [&](auto& each) { return open(std::move(each), reading_options(options)); }, source));
  return archives;
}

bool has_name_edits(const ConvertOptions& options) {
  return !options.select.empty() || !options.include.empty() || !options.exclude.empty() ||
         !options.rename.empty();
}

void edit_names(std::vector<Archive>& sources, const ConvertOptions& options) {
  passes::Renamer renamer(options.rename);
  passes::require_matches(sources, options.include, options.exclude, options.save.execution);
  for (Archive& source : sources) {
    decode_records(source);
    source = passes::drop_removed_records(std::move(source), options.meta);
    source = passes::keep_matching(std::move(source), options.include, options.exclude);
    source = passes::rename(std::move(source), renamer);
  }
  renamer.warn_of_unmatched(options.save.execution);
}

Archive apply_edits(std::vector<Archive> sources, const std::string& format,
                    const ConvertOptions& options) {
  const Execution& execution = options.save.execution;
  // Patterns and renames then go by the weights' own names. Several sources may be the shards of
  // one model, whose weights are whole only once they are merged.
  if (options.save.dequantize && sources.size() == 1) {
    decode_records(sources[0]);
    sources[0] = passes::dequantize_weights(
        passes::drop_removed_records(std::move(sources[0]), options.meta));
  }
  edit_names(sources, options);

  passes::Losses losses;
  Archive archive = passes::unite(std::move(sources), losses);
  for (const std::string& loss : losses)
    options.save.strict ? fail_strict(loss) : warn(execution, loss);
  const auto sets_key = [](const MetadataEdit& edit) { return edit.text && edit.key != tree_key; };
  if (!format.empty() && !formats::by_id(format).holds_metadata &&
      std::ranges::any_of(options.meta, sets_key))
    fail(ErrorKind::invalid_argument, "{} has no place for metadata, so none can be set", format);
  const bool guesses_types = !format.empty() && formats::by_id(format).needs_typed_metadata;
  return passes::edit_metadata(std::move(archive), options.meta, guesses_types);
}

Archive merge(std::vector<Archive> sources, const MergeOptions& options) {
  ConvertOptions edits{.include = options.include,
                       .exclude = options.exclude,
                       .save = {.strict = options.strict, .execution = options.execution}};
  std::ranges::transform(options.rename, std::back_inserter(edits.rename), parse_rename);
  std::ranges::transform(options.meta, std::back_inserter(edits.meta), parse_metadata_edit);
  return apply_edits(std::move(sources), options.format, edits);
}

}  // namespace tenfold
