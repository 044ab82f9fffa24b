// Verifies a model by reading every tensor, and every file that has a checksum of its own, in
// parallel. Damage is collected instead of thrown, so that one run reports all of it. A tensor
// counts as checked only if a checksum covers it, either its own or that of a file that holds it.
#include <tenfold/verify.h>

#include <algorithm>
#include <map>
#include <memory>

#include "core/fail.h"
#include "core/text.h"
#include "formats/index_json.h"
#include "io/read.h"
#include "model/layout.h"
#include "model/payload.h"
#include "model/strings.h"
#include "open/model_folder.h"
#include "open/opener.h"
#include "open/repository.h"
#include "stores/locate.h"

namespace tenfold {
namespace {

void read_source(const ByteSource& source, io::Job& job) {
  io::read_chunks(source, [&](auto chunk) { job.advance(chunk.size()); });
}

void read_tensor(const Tensor& tensor, io::Job& job) {
  for (const Tensor& leaf : leaves_of(tensor)) {
    for (const Part& part : leaf.parts()) read_source(*part.source, job);
    if (leaf.dtype() == DType::string) strings_of(leaf)->for_each([](const std::string&) {});
    check_layout_data(leaf);
  }
}

bool has_checksum(const Tensor& tensor) {
  return std::ranges::all_of(tensor.parts(),
                             [](const Part& part) { return part.source->has_checksum(); }) &&
         std::ranges::all_of(tensor.children(), has_checksum);
}

/// Whether the error is the model's fault, as opposed to ours or the machine's.
bool is_damage(const Error& error) {
  return error.kind() == ErrorKind::invalid_file || error.kind() == ErrorKind::file_not_found;
}

Verification::Problem problem_of(Error error, std::optional<std::string> tensor, bool name_file,
                                 const Execution& execution) {
  error.reword(execution.wording);
  return {std::move(tensor), name_file && !error.file().empty()
                                 ? printable(error.file()) + ": " + error.message()
                                 : error.message()};
}

/// Reads all tensors and files. Returns the error, or null, of each tensor and then of each file.
std::vector<std::unique_ptr<Error>> read_everything(const Archive& archive,
                                                    std::span<const Payload::Check> files,
                                                    const Execution& execution) {
  const std::span entries(archive.begin(), archive.end());
  std::vector<std::unique_ptr<Error>> errors(entries.size() + files.size());
  std::uint64_t total = 0;
  for (const auto& entry : entries) total += entry.tensor.nbytes();
  io::Job job(execution, total);
  job.for_each(errors.size(), [&](std::size_t i) {
    try {
      if (i < entries.size()) {
        in_tensor(entries[i].name, [&] { read_tensor(entries[i].tensor, job); });
      } else {
        read_source(*files[i - entries.size()].open(), job);
      }
    } catch (const Error& error) {
      if (!is_damage(error) && error.kind() != ErrorKind::unsupported) throw;
      errors[i] = std::make_unique<Error>(error);
    }
  });
  job.report();
  return errors;
}

}  // namespace

Verification verify(const Archive& archive, const Execution& execution) {
  const std::span entries(archive.begin(), archive.end());
  const auto files =
      archive.payload() ? std::span(archive.payload()->checks) : std::span<const Payload::Check>();
  const auto errors = read_everything(archive, files, execution);

  Verification result;
  const auto note = [&](const Error* error, const std::optional<std::string>& tensor) {
    if (error != nullptr && is_damage(*error))
      result.problems.push_back(problem_of(
          *error, tensor, !tensor || error->kind() == ErrorKind::file_not_found, execution));
    if (error != nullptr && !is_damage(*error)) warn(execution, error->what());
  };
  // An error in a file that holds tensors is reported against each of those tensors.
  std::map<std::string_view, const Error*> covered;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const Error* error = errors[entries.size() + i].get();
    if (files[i].tensors.empty() && !files[i].covers_more) note(error, std::nullopt);
    for (const std::string& name : files[i].tensors) {
      if (auto& first = covered[name]; first == nullptr) first = error;
    }
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto cover = covered.find(entries[i].name);
    const Error* error = errors[i] || cover == covered.end() ? errors[i].get() : cover->second;
    const bool could_read = error == nullptr || is_damage(*error);
    ++(could_read && (cover != covered.end() || has_checksum(entries[i].tensor))
           ? result.checked
           : result.unchecked);
    note(error, entries[i].name);
  }
  return result;
}

namespace {

/// A model too damaged to open is a problem too, unless it is just that `label` is not there.
Verification open_and_verify(const std::function<Archive()>& open_it, const std::string& label,
                             bool is_model, const Execution& execution) {
  Archive archive;
  try {
    opening::run_opening(execution, [&] { archive = open_it(); });
  } catch (const Error& error) {
    const bool is_target = !label.empty() && error.file() == label;
    if (!is_damage(error) || (is_target && error.kind() == ErrorKind::file_not_found)) throw;
    return {.problems = {problem_of(error, error.tensor(), !is_target, execution)}};
  }
  Verification result = verify(archive, execution);
  if (!is_model) return result;
  if (archive.empty())
    result.problems.push_back({std::nullopt, "the weights were saved empty: there is no tensor"});
  for (const std::string& name : opening::empty_weights(archive))
    result.problems.push_back({name, std::string(opening::empty_weight_advice)});
  return result;
}

/// Verifies every tensor file in a model folder and below it.
Verification verify_all(const stores::Store& folder, const std::vector<opening::ModelFiles>& models,
                        const std::string& label, const OpenOptions& options) {
  Verification total;
  std::vector<std::string> passed_over;
  for (const opening::ModelFiles& model : models) {
    const bool is_weights =
        opening::has_weights_name(model.root) || formats::has_index_name(model.root);
    const auto open_it = [&] { return opening::Opener().open(folder, model, label, options); };
    Verification result;
    try {
      result = open_and_verify(open_it, "", is_weights, options.execution);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported || is_weights) throw;
      passed_over.push_back(model.root);
    }
    // Other programs use these extensions too, for files that hold no tensors of ours.
    const bool may_be_other =
        !is_weights && (model.root.ends_with(".bin") || model.root.ends_with(".pb"));
    if (may_be_other && !result.ok() && result.checked + result.unchecked == 0) {
      passed_over.push_back(model.root);
      continue;
    }
    total.checked += result.checked;
    total.unchecked += result.unchecked;
    for (Verification::Problem& problem : result.problems) {
      if (const std::string file = printable(model.root);
          models.size() > 1 && problem.message.find(file) == std::string::npos)
        problem.message.insert(0, file + ": ");
      total.problems.push_back(std::move(problem));
    }
  }
  if (!passed_over.empty())
    warn(options.execution, fmt::format("{}: files of no known format are not checked: {}", label,
                                        quote_some(passed_over)));
  return total;
}

}  // namespace

Verification verify(const std::filesystem::path& path, const OpenOptions& options) {
  const std::string label = display_name(path);
  stores::Place place;
  std::vector<opening::ModelFiles> models;
  opening::run_opening(options.execution, [&] {
    place = opening::locate(path);
    // Patterns choose among the tensors of the one model that a folder opens as.
    if (place.folder && options.select.empty() && options.include.empty() &&
        options.exclude.empty() && in_file(label, [&] {
          return opening::is_model_folder(*place.folder) &&
                 !opening::is_checkpoint_folder(*place.folder, options.limits);
        }))
      models = opening::all_models(*place.folder);
  });
  if (!models.empty()) return verify_all(*place.folder, models, label, options);

  Verification result =
      open_and_verify([&] { return opening::Opener().open(place, label, options); }, label, false,
                      options.execution);
  if (const auto others = place.folder && result.ok() ? opening::other_models(*place.folder)
                                                      : std::vector<std::string>();
      !others.empty())
    warn(options.execution,
         fmt::format("{}: other weight files are not checked: {}", label, quote_some(others)));
  return result;
}

}  // namespace tenfold
