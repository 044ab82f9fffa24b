// Compares two archives in three steps. First, tensors are paired by name, and each `Pair` settles
// what it can without a scan: shapes, types, layouts and strings. Second, the pairs that may still
// be equal are compared byte for byte, which is fast and usually settles them. Third, the remaining
// pairs are compared as numbers, which gives the counts and error figures.
#include <tenfold/diff.h>

#include <algorithm>
#include <cstring>

#include "analyse/plain_values.h"
#include "analyse/scan.h"
#include "analyse/sides.h"
#include "core/dtype.h"
#include "core/fail.h"
#include "kernels/comparison.h"
#include "kernels/integers.h"
#include "layouts/coalesce.h"
#include "model/layout.h"
#include "model/strings.h"

namespace tenfold {
namespace {

using Reason = Difference::Reason;
using kernels::Comparison;

bool has_numbers(const Tensor& tensor) { return is_numeric(tensor.dtype()) && !is_meta(tensor); }

/// What tells types apart: the scheme of a quantized tensor, and otherwise its elements' type.
std::string type_name(const Tensor& tensor) {
  if (is_quantized(tensor)) return tensor.layout();
  return is_dense(tensor) ? describe_type(tensor.parts()[0])
                          : std::string(to_string(tensor.dtype()));
}

bool has_same_parts(const Tensor& a, const Tensor& b, std::string_view name) {
  return a.parts().size() == b.parts().size() &&
         std::ranges::all_of(a.parts(), [&](const Part& part) {
           const auto other = std::ranges::find(b.parts(), part.name, &Part::name);
           return other != b.parts().end() && describe_type(part) == describe_type(*other) &&
                  io::same_bytes({part.source, name}, {other->source, name});
         });
}

Comparison compare_strings(const Tensor& a, const Tensor& b) {
  const auto left = strings_of(a);
  const auto right = strings_of(b);
  Comparison result;
  while (result.size < a.size()) {
    const std::uint64_t count =
        std::min({left->batch_size(), right->batch_size(), a.size() - result.size});
    const auto as = left->strings(result.size, count);
    const auto bs = right->strings(result.size, count);
    for (std::uint64_t i = 0; i < count; ++i, ++result.size) {
      if (as[i] != bs[i] && result.differing++ == 0) result.first = result.size;
    }
    io::Job::poll();
  }
  return result;
}

/// Compares elements that are not numbers, by their bytes.
Comparison compare_items(analyse::Scan::Rows rows, std::uint64_t item_size) {
  Comparison result;
  for (std::uint64_t at = 0; at < rows[0].size(); at += item_size, ++result.size) {
    if (std::memcmp(&rows[0][at], &rows[1][at], item_size) != 0 && result.differing++ == 0)
      result.first = result.size;
  }
  return result;
}

/// The two tensors that are compared under one name, and what is known so far of how they differ.
class Pair {
 public:
  Pair(const Archive::Entry& a, Tensor b, bool by_value)
      : name_(a.name), a_(a.tensor), b_(std::move(b)) {
    const auto as = leaves_of(a_);
    const auto bs = leaves_of(b_);
    if (a_.shape() != b_.shape() ||
        (is_nested(a_) && is_nested(b_) &&
         !std::ranges::equal(as, bs, {}, &Tensor::shape, &Tensor::shape))) {
      reason_ = Reason::shape;
    } else if (is_nested(a_) != is_nested(b_)) {
      reason_ = Reason::layout;
    }
    is_countable_ = !reason_;
    for (std::size_t i = 0; is_countable_ && i < as.size(); ++i) add_leaves(as[i], bs[i], by_value);
  }

  /// Appends the tables that must be scanned to compare this pair.
  void list(std::vector<analyse::Table>& tables) const {
    for (const Leaves& leaves : leaves_) {
      if (leaves.table) tables.push_back(*leaves.table);
    }
  }

  bool is_known_to_differ() const {
    return reason_ || std::ranges::any_of(leaves_, [](const Leaves& leaves) {
             return leaves.result.differing != 0;
           });
  }

  /// Returns how the tensors differ, or nullopt if they agree. It takes one result from `next` for
  /// each table that `list` appended.
  std::optional<Difference> judge(std::vector<Comparison>::const_iterator& next) const {
    Comparison total;
    for (const Leaves& leaves : leaves_) {
      Comparison result = leaves.table ? *next++ : leaves.result;
      if (result.first && leaves.place_of) result.first = leaves.place_of(*result.first);
      result.size = leaves.size;
      total.merge(result);
    }
    if (!reason_ && total.differing == 0) return std::nullopt;
    Difference difference{std::string(name_), reason_.value_or(Reason::values), a_, b_};
    if (!is_countable_) return difference;
    difference.count = total.differing;
    difference.first_index = total.first;
    if (!std::ranges::all_of(leaves_of(a_), has_numbers)) return difference;
    difference.max_abs = total.largest;
    difference.errors = analyse::to_histogram(total.exponents, true);
    if (std::isinf(total.largest) ||
        (kernels::is_integer(a_.dtype()) && kernels::is_integer(b_.dtype())))
      return difference;
    if (total.b_squares.fraction != 0)
      difference.rel_error = total.error_squares.over(total.b_squares).root().value();
    if (const auto norms = total.a_squares.times(total.b_squares).root(); norms.fraction != 0)
      difference.cosine = std::clamp(total.products.over(norms).value(), -1.0, 1.0);
    return difference;
  }

 private:
  /// One leaf of each tensor: the tensors themselves, or a child of each if they are nested.
  struct Leaves {
    std::uint64_t size;
    std::optional<analyse::Table> table{};
    /// The outcome for leaves that have no table, such as strings.
    Comparison result{};
    /// For two sparse leaves, the flat index in the tensor of each row of the table.
    std::function<std::uint64_t(std::uint64_t)> place_of{};
  };

  void add_leaves(Tensor a, Tensor b, bool by_value) {
    const bool are_numbers = has_numbers(a) && has_numbers(b);
    if (type_name(a) != type_name(b) && !(are_numbers && by_value)) reason_ = Reason::dtype;
    Leaves& leaves = leaves_.emplace_back(a.size());
    if (are_numbers && is_sparse(a) && is_sparse(b)) leaves.place_of = align_sparse(a, b);
    if (are_numbers) {
      leaves.table = {{logical_values(a), name_}, {logical_values(b), name_}};
    } else if (type_name(a) != type_name(b) || a.layout() != b.layout()) {
      reason_ = reason_.value_or(Reason::layout);
      is_countable_ = false;
    } else if (a.dtype() == DType::string) {
      leaves.result = compare_strings(a, b);
    } else if (is_dense(a) && item_size(a.parts()[0]) != 0) {
      leaves.table = {{a, name_}, {b, name_}};
    } else if (!has_same_parts(a, b, name_) ||
               (!is_dense(a) && !is_meta(a) && a.attributes() != b.attributes())) {
      reason_ = Reason::values;
      is_countable_ = false;
    }
  }

  std::string_view name_;
  Tensor a_;
  Tensor b_;
  std::optional<Reason> reason_;
  /// Whether the elements correspond one to one, so that those that differ can be counted.
  bool is_countable_;
  std::vector<Leaves> leaves_;
};

/// Which pairs have the same bytes. That is the usual case, and much the quickest to see.
std::vector<bool> find_identical(const std::vector<Pair>& pairs, const Execution& execution) {
  std::vector<bool> identical;
  std::vector<analyse::Table> tables;
  std::vector<std::size_t> owners;
  for (const Pair& pair : pairs) {
    std::vector<analyse::Table> own;
    pair.list(own);
    identical.push_back(!pair.is_known_to_differ() &&
                        std::ranges::all_of(own, [](const analyse::Table& table) {
                          return table[0].dtype == table[1].dtype;
                        }));
    if (identical.back()) pair.list(tables);
    owners.resize(tables.size(), identical.size() - 1);
  }
  const analyse::Scan scan(std::move(tables));
  io::Job job(execution, scan.bytes());
  const auto same = scan.all_of(job, [](analyse::Scan::Rows rows) {
    return std::memcmp(rows[0].data(), rows[1].data(), rows[0].size()) == 0;
  });
  for (std::size_t i = 0; i < same.size(); ++i)
    identical[owners[i]] = identical[owners[i]] && same[i];
  return identical;
}

}  // namespace

std::string_view to_string(Difference::Reason reason) {
  static constexpr std::array names{"shape", "dtype", "layout", "values"};
  return names.at(static_cast<std::size_t>(reason));
}

Diff diff(const Archive& a, const Archive& b, const DiffOptions& options) {
  const kernels::Tolerance tolerance{options.atol.value_or(0), options.rtol.value_or(0)};
  if (!(tolerance.absolute >= 0) || !(tolerance.relative >= 0))
    fail(ErrorKind::invalid_argument, "a tolerance must be zero or more");
  const bool are_single = a.size() == 1 && b.size() == 1;
  const auto sides = analyse::chosen_sides(a, b, options);
  const auto partner = [&](const Archive& other, const std::string& name) {
    return are_single && !other.empty() ? &other.begin()->tensor : other.find(name);
  };

  Diff result{.values = analyse::different_values(sides[0], sides[1]),
              .metadata = analyse::different_metadata(sides[0], sides[1]),
              .counts_metadata = options.metadata};
  for (const auto& [name, tensor] : sides[1]) {
    if (partner(sides[0], name) == nullptr) result.only_b.add(name, tensor);
  }
  std::vector<Pair> pairs;
  std::vector<const Archive::Entry*> entries;
  const Execution quiet{.cancelled = options.execution.cancelled};
  io::Job(quiet, 0).run(1, [&] {
    for (const auto& entry : sides[0]) {
      if (const Tensor* other = partner(sides[1], entry.name)) {
        in_tensor(entry.name,
                  [&] { pairs.emplace_back(entry, *other, options.atol || options.rtol); });
        entries.push_back(&entry);
      } else {
        result.only_a.add(entry.name, entry.tensor);
      }
    }
  });

  const std::vector<bool> identical = find_identical(pairs, options.execution);
  std::vector<analyse::Table> tables;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (!identical[i]) pairs[i].list(tables);
  }
  const analyse::Scan scan(std::move(tables));
  io::Job job(options.execution, scan.bytes());
  const auto results =
      scan.reduce<Comparison>(job, [&](std::size_t number, analyse::Scan::Rows rows) {
        const analyse::Table& table = scan.table(number);
        return is_numeric(table[0].dtype) ? kernels::compare({table[0].dtype, rows[0]},
                                                             {table[1].dtype, rows[1]}, tolerance)
                                          : compare_items(rows, table[0].item_size);
      });
  job.report();
  auto next = results.begin();
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (auto difference = identical[i] ? std::nullopt : pairs[i].judge(next)) {
      result.different.push_back(*std::move(difference));
    } else {
      result.same.add(entries[i]->name, entries[i]->tensor);
    }
  }
  result.only_cast = analyse::is_only_cast(result, options.execution);
  return result;
}

}  // namespace tenfold
