/// Going through the logical values of tensors, for the operations that reduce them.
#pragma once

#include <tenfold/stats.h>
#include <tenfold/tensor.h>

#include <functional>
#include <span>
#include <vector>

#include "io/job.h"
#include "io/read.h"
#include "kernels/summary.h"

namespace tenfold::analyse {

/// A tensor's elements, to be read in order. Elements under eight bits are unpacked to a byte each.
struct Column {
  /// `tensor` must be dense. `name` labels errors, and must outlive the column.
  Column(const Tensor& tensor, std::string_view name);

  DType dtype;
  std::uint64_t item_size;
  io::Input input;
};

/// One column, or several of one length that are read side by side.
using Table = std::vector<Column>;

/// Reads tables in parallel, in runs of rows. The runs do not depend on the thread count, so
/// neither do the results.
class Scan {
 public:
  /// One run of a table: the bytes of each column for the same rows.
  using Rows = std::span<const std::span<const std::byte>>;

  explicit Scan(std::vector<Table> tables);

  const Table& table(std::size_t number) const { return tables_[number]; }
  /// The size of all columns together, for reporting progress.
  std::uint64_t bytes() const { return bytes_; }

  /// Calls `reduce(table, rows)` for every run, in parallel, and merges each table's results in
  /// order. Stored checksums are checked.
  template <class Result, class Reduce>
  std::vector<Result> reduce(io::Job& job, const Reduce& reduce) const {
    std::vector<Result> partial(tasks_.size());
    run(job, [&](std::size_t task, Rows rows) {
      partial[task].merge(reduce(tasks_[task].table, rows));
      return true;
    });
    std::vector<Result> results(tables_.size());
    for (std::size_t task = 0; task < tasks_.size(); ++task)
      results[tasks_[task].table].merge(partial[task]);
    return results;
  }

  /// Returns, for each table, whether `holds(rows)` is true of every run. `holds` is called on many
  /// threads, and a table is read no further once it returns false.
  std::vector<bool> all_of(io::Job& job, const std::function<bool(Rows)>& holds) const;

 private:
  /// The rows from `first` up to `end` of one table, which one thread reads `step` rows at a time.
  struct Task {
    std::size_t table;
    std::uint64_t first;
    std::uint64_t end;
    std::uint64_t step;
  };

  /// Calls `visit` for each run, and abandons a table once `visit` returns false for it. Returns,
  /// for each table, whether it was read to the end.
  std::vector<bool> run(io::Job& job,
                        const std::function<bool(std::size_t task, Rows)>& visit) const;

  std::vector<Table> tables_;
  std::vector<Task> tasks_;
  std::uint64_t bytes_ = 0;
};

/// Converts a summary's bins to a histogram. With `whole`, the values are integers, so no bin is
/// narrower than 1.
Histogram to_histogram(const kernels::Summary& summary, bool whole);

}  // namespace tenfold::analyse
