#include <tenfold/verify.h>

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "io/read.h"
#include "model/strings.h"

namespace tenfold {
namespace {

void read_tensor(const Tensor& tensor, io::Job& job) {
  for (const Part& part : tensor.parts())
    io::read_chunks(*part.source, [&](auto chunk) { job.advance(chunk.size()); });
  if (tensor.dtype() == DType::string) strings_of(tensor)->for_each([](const std::string&) {});
}

bool has_checksum(const Tensor& tensor) {
  return std::ranges::all_of(tensor.parts(),
                             [](const Part& part) { return part.source->has_checksum(); });
}

/// Whether the error is the model's fault, as opposed to ours or the machine's.
bool is_damage(const Error& error) {
  return error.kind() == ErrorKind::invalid_file || error.kind() == ErrorKind::file_not_found;
}

Verification::Problem problem_of(const Error& error, std::optional<std::string> tensor,
                                 bool name_file) {
  return {std::move(tensor), name_file && !error.file().empty()
                                 ? printable(error.file()) + ": " + error.message()
                                 : error.message()};
}

}  // namespace

Verification verify(const Archive& archive, const Execution& execution) {
  const std::span entries(archive.begin(), archive.end());
  std::vector<std::optional<Error>> errors(entries.size());
  std::uint64_t total = 0;
  for (const auto& entry : entries) total += entry.tensor.nbytes();
  io::Job job(execution, total);
  job.for_each(entries.size(), [&](std::size_t i) {
    try {
      in_tensor(entries[i].name, [&] { read_tensor(entries[i].tensor, job); });
    } catch (const Error& error) {
      if (!is_damage(error) && error.kind() != ErrorKind::unsupported) throw;
      errors[i] = error;
    }
  });
  job.report();

  Verification result;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto& error = errors[i];
    ++(has_checksum(entries[i].tensor) ? result.checked : result.unchecked);
    if (error && is_damage(*error)) {
      result.problems.push_back(
          problem_of(*error, entries[i].name, error->kind() == ErrorKind::file_not_found));
    } else if (error) {
      warn(execution, error->what());
    }
  }
  return result;
}

Verification verify(const std::filesystem::path& path, const OpenOptions& options) {
  Archive archive;
  try {
    archive = open(path, options);
  } catch (const Error& error) {
    const bool is_target = error.file() == path.native();
    if (!is_damage(error) || (is_target && error.kind() == ErrorKind::file_not_found)) throw;
    return {.problems = {problem_of(error, error.tensor(), !is_target)}};
  }
  return verify(archive, options.execution);
}

}  // namespace tenfold
