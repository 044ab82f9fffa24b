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

/// Elements of a fixed size, each in bytes of its own.
struct Column {
  /// The tensor is dense.
  Column(const Tensor& tensor, std::string_view name);

  DType dtype;
  std::uint64_t item_size;
  io::Input input;
};

/// One column, or several of one length that are read side by side.
using Table = std::vector<Column>;

/// Cuts tables into runs of rows. The cuts do not depend on the thread count.
class Scan {
 public:
  using Rows = std::span<const std::span<const std::byte>>;

  explicit Scan(std::vector<Table> tables);

  const Table& table(std::size_t number) const { return tables_[number]; }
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

  /// For each table, whether `holds(rows)` is true of every run. Reading it stops once one fails.
  std::vector<bool> all_of(io::Job& job, const std::function<bool(Rows)>& holds) const;

 private:
  struct Task {
    std::size_t table;
    std::uint64_t first;
    std::uint64_t end;
    std::uint64_t step;
  };

  /// A table is left as soon as `visit` returns false for it. Says which were read to the end.
  std::vector<bool> run(io::Job& job,
                        const std::function<bool(std::size_t task, Rows)>& visit) const;

  std::vector<Table> tables_;
  std::vector<Task> tasks_;
  std::uint64_t bytes_ = 0;
};

/// With `whole`, the values are integers, so no bin is narrower than 1.
Histogram to_histogram(const kernels::Summary& summary, bool whole);

}  // namespace tenfold::analyse
