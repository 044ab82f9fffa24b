#include "analyse/scan.h"

#include <algorithm>
#include <atomic>

#include "core/checked.h"
#include "io/memory.h"
#include "model/layout.h"
#include "transforms/elements.h"

namespace tenfold::analyse {

Column::Column(const Tensor& tensor, std::string_view name)
    : dtype(tensor.dtype()),
      item_size(tenfold::item_size(tensor.parts()[0])),
      input{transforms::unpack(tensor.parts()[0].source, dtype, tensor.size()), name} {}

Scan::Scan(std::vector<Table> tables) : tables_(std::move(tables)) {
  for (std::size_t number = 0; number < tables_.size(); ++number) {
    std::uint64_t widest = 1;
    std::uint64_t chunk = 0;
    bool is_sequential = false;
    for (const auto& [dtype, item_size, input] : tables_[number]) {
      widest = std::max(widest, item_size);
      chunk = std::max(chunk, io::chunk_size(*input.source));
      is_sequential |= input.source->access().sequential;
      bytes_ += input.source->size();
    }
    const std::uint64_t rows =
        tables_[number][0].input.source->size() / tables_[number][0].item_size;
    const std::uint64_t step = ceil_div(chunk, widest);
    const std::uint64_t length =
        is_sequential ? rows : std::max(8 * step, align_up(rows / 256, step));
    for (std::uint64_t first = 0; first < rows; first += length)
      tasks_.push_back({number, first, std::min(rows, first + length), step});
  }
}

std::vector<bool> Scan::run(io::Job& job,
                            const std::function<bool(std::size_t, Rows)>& visit) const {
  std::vector<std::atomic<bool>> is_left(tables_.size());
  job.for_each(tasks_.size(), [&](std::size_t number) {
    const auto [table, first, end, step] = tasks_[number];
    const Table& columns = tables_[table];
    std::vector<io::Block> blocks;
    for (const Column& column : columns)
      blocks.push_back(io::allocate(std::min(step, end - first) * column.item_size));
    std::vector<std::span<const std::byte>> rows(columns.size());
    for (std::uint64_t at = first; at < end && !is_left[table]; at += step) {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        const auto room = blocks[i].bytes().first(std::min(step, end - at) * columns[i].item_size);
        columns[i].input.read(at * columns[i].item_size, room);
        rows[i] = room;
        job.advance(room.size());
      }
      if (!visit(number, rows)) is_left[table] = true;
    }
  });
  job.for_each(tables_.size(), [&](std::size_t table) {
    for (const Column& column : tables_[table]) {
      if (!is_left[table]) column.input.check();
    }
  });
  std::vector<bool> finished;
  finished.reserve(tables_.size());
  for (const auto& left : is_left) finished.push_back(!left);
  return finished;
}

std::vector<bool> Scan::all_of(io::Job& job, const std::function<bool(Rows)>& holds) const {
  return run(job, [&](std::size_t, Rows rows) { return holds(rows); });
}

Histogram to_histogram(const kernels::Summary& summary, bool whole) {
  if (summary.finite == 0) return {};
  const auto& [exponent, first, counts] = summary.bins;
  const int shift = whole ? std::clamp(-exponent, 0, 63) : 0;
  Histogram histogram{.width = std::ldexp(1.0, whole ? std::max(exponent, 0) : exponent)};
  histogram.low = static_cast<double>(first >> shift) * histogram.width;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts.at(i) == 0) continue;
    histogram.counts.resize(
        static_cast<std::size_t>(((first + static_cast<std::int64_t>(i)) >> shift) -
                                 (first >> shift)) +
        1);
    histogram.counts.back() += counts.at(i);
  }
  return histogram;
}

}  // namespace tenfold::analyse
