// Computes each tensor's statistics in one parallel scan over the numbers that it stores. A nested
// tensor merges the summaries of its children, and a sparse one adds its implicit zeros afterwards.
// A tensor that cannot be read as numbers is marked as skipped, and the others go on.
#include <tenfold/stats.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "analyse/scan.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "kernels/integers.h"
#include "layouts/sparse.h"
#include "model/layout.h"

namespace tenfold {
namespace {

/// The numbers that a tensor stores, which for a sparse one are not all its values.
Tensor stored_numbers(const Tensor& tensor) {
  Tensor values = is_sparse(tensor) && is_numeric(tensor.dtype())
                      ? tensor.part_values(layout_of(tensor).elements)
                      : logical_values(tensor);
  if (const Part& part = dense_part(values, "summarise"); !is_numeric(part.dtype))
    fail(ErrorKind::unsupported, "it holds {}, not numbers", describe_type(part));
  // An unsupported encoding throws at the first read, so read a byte while the tensor can still be
  // skipped.
  if (std::array<std::byte, 1> first{}; values.nbytes() != 0)
    values.parts()[0].source->read(0, first);
  return values;
}

/// Adds the zeros that are not stored, and finds the place of the first value that is not finite.
void fill_in_zeros(const Tensor& sparse, kernels::Summary& summary) {
  check_sparse_data(sparse);
  summary.merge(kernels::repeated(0, sparse.size() - stored_count(sparse)));
  if (!summary.first_nonfinite) return;
  const auto values = sparse.part_values("values").to_vector<std::complex<double>>(Casting::round);
  const auto entries = sorted_entries(sparse);
  for (const auto [flat_index, position] : std::views::reverse(entries)) {
    if (!std::isfinite(values[position].real()) || !std::isfinite(values[position].imag()))
      summary.first_nonfinite = flat_index;
  }
}

void describe(const kernels::Summary& summary, TensorStats& stats) {
  stats.zeros = summary.zeros;
  stats.nan = summary.nan;
  stats.inf = summary.inf;
  stats.first_nonfinite = summary.first_nonfinite;
  if (summary.finite == 0) return;
  const bool whole = kernels::is_integer(stats.tensor.dtype());
  const auto exactly = [&](const kernels::Precise& number) {
    if (!whole) return Value(number.rounded);
    const kernels::Integer integer = number.to_integer();
    return integer >> 63 > 0 ? Value(static_cast<std::uint64_t>(integer))
                             : Value(static_cast<std::int64_t>(integer));
  };
  stats.min = exactly(summary.min);
  stats.max = exactly(summary.max);
  stats.mean = summary.mean.rounded;
  stats.std = summary.spread.over({static_cast<double>(summary.finite)}).root().value();
  stats.histogram = analyse::to_histogram(summary, whole);
}

}  // namespace

Stats stats(const Archive& archive, const Execution& execution) {
  Stats result;
  for (const auto& [name, tensor] : archive) result.tensors.push_back({name, tensor});
  std::vector<std::vector<analyse::Table>> of_tensors(archive.size());
  const Execution quiet{.threads = execution.threads, .cancelled = execution.cancelled};
  io::Job(quiet, 0).for_each(archive.size(), [&](std::size_t i) {
    TensorStats& stats = result.tensors[i];
    try {
      for (const Tensor& leaf : leaves_of(stats.tensor))
        of_tensors[i].push_back({{stored_numbers(leaf), stats.name}});
    } catch (Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw error.in_tensor(stats.name);
      stats.skipped = error.message();
      of_tensors[i].clear();
    }
  });
  std::vector<analyse::Table> tables;
  for (const auto& own : of_tensors) tables.insert(tables.end(), own.begin(), own.end());
  const analyse::Scan scan(std::move(tables));
  io::Job job(execution, scan.bytes());
  auto summaries =
      scan.reduce<kernels::Summary>(job, [&](std::size_t table, analyse::Scan::Rows rows) {
        return kernels::summarise(scan.table(table)[0].dtype, rows[0]);
      });
  job.report();

  auto next = summaries.begin();
  for (TensorStats& stats : result.tensors) {
    kernels::Summary total;
    for (const Tensor& leaf :
         stats.skipped.empty() ? leaves_of(stats.tensor) : std::span<const Tensor>()) {
      if (is_sparse(leaf)) in_tensor(stats.name, [&] { fill_in_zeros(leaf, *next); });
      total.merge(*next++);
    }
    describe(total, stats);
  }
  return result;
}

}  // namespace tenfold
