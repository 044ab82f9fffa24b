// The groups are transposed, so that each lane of a vector holds one group. Every lane then does
// the float operations of ggml's scalar search in their order, with selects for its branches.
// Nothing may be fused or reordered. Highway compiles this file once for each instruction set; the
// part under `HWY_ONCE` picks the build to run.
#include "kernels/simd_search.h"

#include <algorithm>
#include <array>

#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_search.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenfold::kernels::simd::HWY_NAMESPACE::searching {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Ints = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;
constexpr std::size_t lanes = hn::MaxLanes(Floats());
constexpr unsigned most_values = 32;
/// ggml takes a group of smaller values for zeros.
constexpr float least_magnitude = 1e-15F;

HWY_INLINE Vector all(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vector all(int value) { return all(static_cast<float>(value)); }

/// The codes from `low` to `high`.
struct Codes {
  int low;
  int high;

  /// The nearest one, as `nearest` finds it for any value.
  HWY_INLINE Vector of_any(Vector value) const {
    const auto bits = hn::BitCast(Ints(), hn::Add(value, all(rounder)));
    const auto whole =
        hn::Sub(hn::And(bits, hn::Set(Ints(), mantissa_mask)), hn::Set(Ints(), rounder_mantissa));
    return hn::ConvertTo(Floats(),
                         hn::Min(hn::Max(whole, hn::Set(Ints(), low)), hn::Set(Ints(), high)));
  }

  /// The same in fewer steps, for magnitudes under 2^22.
  HWY_INLINE Vector of_small(Vector value) const {
    const Vector clamped = hn::Min(hn::Max(value, all(low)), all(high));
    return hn::Round(clamped);
  }
};

/// One vector's groups: `values[i]` has the i-th value of each.
struct Column {
  Vector values[most_values];   // NOLINT(*-avoid-c-arrays): a template would drop the alignment.
  Vector weights[most_values];  // NOLINT(*-avoid-c-arrays)
  Vector weight;
  unsigned size;
  /// The first group, and how many lanes hold one.
  std::size_t first;
  std::size_t count;
};

HWY_INLINE void weigh(Column& column, const Groups& groups) {
  Vector shared = all(0);
  if (groups.weighting == Weighting::magnitude_and_rms) {
    for (unsigned i = 0; i < column.size; ++i)
      shared = hn::Add(shared, hn::Mul(column.values[i], column.values[i]));
    shared = hn::Sqrt(hn::Div(shared, all(static_cast<float>(column.size))));
  } else if (groups.weighting == Weighting::importance_and_magnitude) {
    std::array<float, lanes> variances{};
    std::copy_n(groups.variances + column.first, column.count, variances.begin());
    shared = hn::LoadU(Floats(), variances.data());
  }
  column.weight = all(0);
  for (unsigned i = 0; i < column.size; ++i) {
    const Vector value = column.values[i];
    Vector& weight = column.weights[i];
    if (groups.weighting == Weighting::square) {
      weight = hn::Mul(value, value);
    } else if (groups.weighting == Weighting::importance_and_magnitude) {
      weight = hn::Mul(weight, hn::Sqrt(hn::Add(shared, hn::Mul(value, value))));
    } else if (groups.weighting != Weighting::importance) {
      weight = hn::Add(shared, hn::Abs(value));
    }
    column.weight = hn::Add(column.weight, weight);
  }
}

/// Fills a column with the groups from `first` on.
HWY_INLINE void load(Column& column, const Groups& groups, std::size_t first) {
  column.size = groups.size;
  column.first = first;
  column.count = std::min(lanes, groups.count - first);
  const auto turn = [&](const float* from, Vector* to) HWY_ATTR {
    transpose({reinterpret_cast<const std::byte*>(from + first * column.size),
               static_cast<std::ptrdiff_t>(column.size * sizeof(float))},
              {reinterpret_cast<std::byte*>(to), sizeof(Vector)}, column.count, column.size,
              sizeof(float));
  };
  turn(groups.values, column.values);
  if (groups.importance != nullptr) turn(groups.importance, column.weights);
  weigh(column, groups);
}

/// `Fit`, for a column.
struct Fits {
  Vector scale;
  Vector minimum;
  Vector inverse;
  Vector origin;

  HWY_INLINE void replace_where(hn::Mask<Floats> is_better, const Fits& other) {
    scale = hn::IfThenElse(is_better, other.scale, scale);
    minimum = hn::IfThenElse(is_better, other.minimum, minimum);
    inverse = hn::IfThenElse(is_better, other.inverse, inverse);
    origin = hn::IfThenElse(is_better, other.origin, origin);
  }

  HWY_INLINE void store(const Column& column, Fit* fits) const {
    std::array<std::array<float, lanes>, 5> fields{};
    hn::StoreU(scale, Floats(), fields[0].data());
    hn::StoreU(minimum, Floats(), fields[1].data());
    hn::StoreU(inverse, Floats(), fields[2].data());
    hn::StoreU(origin, Floats(), fields[3].data());
    hn::StoreU(column.weight, Floats(), fields[4].data());
    for (std::size_t i = 0; i < column.count; ++i)
      fits[column.first + i] = {fields[0][i], fields[1][i], fields[2][i], fields[3][i],
                                fields[4][i]};
  }
};

/// The weighted sums from which least squares gives a scale and a minimum.
struct Sums {
  Vector codes;
  Vector squares;
  Vector products;
};

/// One column's search for a scale and a minimum. Each sum waits for its last addition, so two such
/// searches run side by side.
struct RangeState {
  Column column;
  Vector codes[most_values];  // NOLINT(*-avoid-c-arrays)
  Vector least;
  Vector most;
  /// The weighted sum of the values.
  Vector total;
  Fits best;
  Vector best_error;
  /// What is being tried, and where its least squares have a solution.
  Fits fit;
  hn::Mask<Floats> is_solved;

  /// The first try spreads the codes evenly over the range.
  HWY_INLINE void start(int top) {
    Vector low = column.values[0];
    Vector high = low;
    Vector sum = hn::Mul(column.weights[0], low);
    for (unsigned i = 1; i < column.size; ++i) {
      low = hn::IfThenElse(hn::Lt(column.values[i], low), column.values[i], low);
      high = hn::IfThenElse(hn::Gt(column.values[i], high), column.values[i], high);
      sum = hn::Add(sum, hn::Mul(column.weights[i], column.values[i]));
    }
    least = hn::IfThenZeroElse(hn::Gt(low, all(0)), low);
    most = high;
    total = sum;
    const Vector inverse = hn::Div(all(top), hn::Sub(most, least));
    best = fit = {hn::Div(all(1), inverse), least, inverse, least};
  }

  /// Each later try starts from the best minimum so far. Returns whether its codes are small.
  HWY_INLINE bool stretch_over(float count) {
    fit.origin = best.minimum;
    fit.inverse = hn::Div(all(count), hn::Sub(most, fit.origin));
    return hn::AllTrue(
        Floats(), hn::Lt(hn::Abs(hn::Mul(fit.inverse, hn::Sub(least, fit.origin))), all(0x1p21F)));
  }

  template <bool is_small>
  HWY_INLINE void add_code(unsigned i, Codes range, const Fits& tried, Sums& sums) {
    const Vector exact = hn::Mul(tried.inverse, hn::Sub(column.values[i], tried.origin));
    const Vector code = is_small ? range.of_small(exact) : range.of_any(exact);
    const Vector weighted = hn::Mul(column.weights[i], code);
    sums.codes = hn::Add(sums.codes, weighted);
    sums.squares = hn::Add(sums.squares, hn::Mul(weighted, code));
    sums.products = hn::Add(sums.products, hn::Mul(weighted, column.values[i]));
    codes[i] = code;
  }

  HWY_INLINE void solve(const Sums& sums) {
    const auto cross = [](Vector a, Vector b, Vector c, Vector d)
                           HWY_ATTR { return hn::Sub(hn::Mul(a, b), hn::Mul(c, d)); };
    const Vector determinant = cross(column.weight, sums.squares, sums.codes, sums.codes);
    const Vector minimum =
        hn::Div(cross(sums.squares, total, sums.codes, sums.products), determinant);
    // A minimum cannot be stored if it is positive.
    const auto is_positive = hn::Gt(minimum, all(0));
    fit.scale = hn::Div(hn::IfThenElse(is_positive, sums.products,
                                       cross(column.weight, sums.products, total, sums.codes)),
                        hn::IfThenElse(is_positive, sums.squares, determinant));
    fit.minimum = hn::IfThenZeroElse(is_positive, minimum);
    is_solved = hn::Gt(determinant, all(0));
  }

  template <bool is_absolute>
  HWY_INLINE Vector error_at(unsigned i) const {
    const Vector miss =
        hn::Sub(hn::Add(hn::Mul(fit.scale, codes[i]), fit.minimum), column.values[i]);
    return hn::Mul(column.weights[i], is_absolute ? hn::Abs(miss) : hn::Mul(miss, miss));
  }

  HWY_INLINE void keep_if_better(Vector error) {
    const auto is_better = hn::And(is_solved, hn::Lt(error, best_error));
    best.replace_where(is_better, fit);
    best_error = hn::IfThenElse(is_better, error, best_error);
  }

  HWY_INLINE void store(Fit* fits) {
    best.replace_where(hn::Eq(most, least), {all(0), least, all(0), least});
    best.store(column, fits);
  }
};

template <bool is_small>
HWY_INLINE void find_codes(RangeState& a, RangeState& b, Codes range, bool solves) {
  const Fits tried_a = a.fit;
  const Fits tried_b = b.fit;
  Sums sums_a{all(0), all(0), all(0)};
  Sums sums_b = sums_a;
  for (unsigned i = 0, size = a.column.size; i < size; ++i) {
    a.add_code<is_small>(i, range, tried_a, sums_a);
    b.add_code<is_small>(i, range, tried_b, sums_b);
  }
  if (!solves) return;
  a.solve(sums_a);
  b.solve(sums_b);
}

template <bool is_absolute>
HWY_INLINE void search_ranges(RangeState& a, RangeState& b, const RangeSearch& search) {
  const Codes range{0, search.top};
  a.start(search.top);
  b.start(search.top);
  find_codes<false>(a, b, range, false);
  for (int next = 0;; ++next) {
    Vector error_a = all(0);
    Vector error_b = all(0);
    for (unsigned i = 0; i < a.column.size; ++i) {
      error_a = hn::Add(error_a, a.error_at<is_absolute>(i));
      error_b = hn::Add(error_b, b.error_at<is_absolute>(i));
    }
    if (next == 0) {
      a.best_error = error_a;
      b.best_error = error_b;
    } else {
      a.keep_if_better(error_a);
      b.keep_if_better(error_b);
    }
    if (next > search.last) return;
    const float count =
        search.first + search.step * static_cast<float>(next) + static_cast<float>(search.top);
    const bool is_small = a.stretch_over(count);
    b.stretch_over(count) && is_small ? find_codes<true>(a, b, range, true)
                                      : find_codes<false>(a, b, range, true);
  }
}

/// The first value of the largest magnitude.
HWY_INLINE Vector extreme_of(const Column& column) {
  Vector extreme = all(0);
  for (unsigned i = 0; i < column.size; ++i)
    extreme = hn::IfThenElse(hn::Gt(hn::Abs(column.values[i]), hn::Abs(extreme)), column.values[i],
                             extreme);
  return extreme;
}

HWY_INLINE Vector quotient_or_zero(const Sums& sums) {
  return hn::IfThenZeroElse(hn::Eq(sums.squares, all(0)), hn::Div(sums.products, sums.squares));
}

HWY_INLINE Fits search_symmetric(const Column& column, int half) {
  const Codes range{-half, half - 1};
  const Vector extreme = extreme_of(column);
  Vector weighted[most_values];  // NOLINT(*-avoid-c-arrays)
  for (unsigned i = 0; i < column.size; ++i)
    weighted[i] = hn::Mul(column.weights[i], column.values[i]);
  const auto sums_for = [&](Vector inverse) HWY_ATTR {
    Sums sums{all(0), all(0), all(0)};
    for (unsigned i = 0; i < column.size; ++i) {
      const Vector code = range.of_small(hn::Mul(inverse, column.values[i]));
      // NOLINTNEXTLINE(*-avoid-c-arrays)
      sums.products = hn::Add(sums.products, hn::Mul(weighted[i], code));
      sums.squares = hn::Add(sums.squares, hn::Mul(hn::Mul(column.weights[i], code), code));
    }
    return sums;
  };

  const Vector plain = hn::Div(all(-half), extreme);
  const Sums first = sums_for(plain);
  Fits best{quotient_or_zero(first), all(0), plain, all(0)};
  Vector best_gain = hn::Mul(best.scale, first.products);
  for (int tenths = -9; tenths <= 9; ++tenths) {
    if (tenths == 0) continue;
    const Vector inverse =
        hn::Div(all(-(static_cast<float>(half) + 0.1F * static_cast<float>(tenths))), extreme);
    const Sums sums = sums_for(inverse);
    const auto is_better =
        hn::And(hn::Gt(sums.squares, all(0)),
                hn::Gt(hn::Mul(sums.products, sums.products), hn::Mul(best_gain, sums.squares)));
    const Vector scale = hn::Div(sums.products, sums.squares);
    best.replace_where(is_better, {scale, all(0), inverse, all(0)});
    best_gain = hn::IfThenElse(is_better, hn::Mul(scale, sums.products), best_gain);
  }
  best.replace_where(hn::Lt(hn::Abs(extreme), all(least_magnitude)),
                     {all(0), all(0), all(0), all(0)});
  return best;
}

/// Gives one value the code that suits the scale of all the others, if that lowers the error.
/// Returns the lanes in which it did.
HWY_INLINE hn::Mask<Floats> improve(Vector value, Vector weight, Codes range, Vector& code,
                                    Sums& sums) {
  const Vector weighted = hn::Mul(weight, value);
  const Vector other_products = hn::Sub(sums.products, hn::Mul(weighted, code));
  const Vector other_squares = hn::Sub(sums.squares, hn::Mul(hn::Mul(weight, code), code));
  const Vector other = range.of_any(hn::Div(hn::Mul(value, other_squares), other_products));
  const Vector products = hn::Add(other_products, hn::Mul(weighted, other));
  const Vector squares = hn::Add(other_squares, hn::Mul(hn::Mul(weight, other), other));
  const auto gains = hn::Gt(hn::Mul(hn::Mul(products, products), sums.squares),
                            hn::Mul(hn::Mul(sums.products, sums.products), squares));
  const auto is_valid = hn::And(hn::Gt(other_products, all(0)), hn::Gt(squares, all(0)));
  const auto changes = hn::AndNot(hn::Eq(other, code), hn::And(is_valid, gains));
  // Few codes change, and a branch that is predicted lets the next value start early.
  if (hn::AllFalse(Floats(), changes)) return changes;
  code = hn::IfThenElse(changes, other, code);
  sums.products = hn::IfThenElse(changes, products, sums.products);
  sums.squares = hn::IfThenElse(changes, squares, sums.squares);
  return changes;
}

HWY_INLINE void refine(const Column& column, int half, Fit* fits, std::uint8_t* out) {
  const Codes range{-half, half - 1};
  const Vector extreme = extreme_of(column);
  const Vector inverse = hn::Div(all(-half), extreme);
  Vector codes[most_values];  // NOLINT(*-avoid-c-arrays)
  Sums sums{all(0), all(0), all(0)};
  for (unsigned i = 0; i < column.size; ++i) {
    const Vector weight = column.weights[i];
    codes[i] = range.of_any(hn::Mul(inverse, column.values[i]));
    sums.products = hn::Add(sums.products, hn::Mul(hn::Mul(weight, column.values[i]), codes[i]));
    sums.squares = hn::Add(sums.squares, hn::Mul(hn::Mul(weight, codes[i]), codes[i]));
  }
  bool has_changed = true;
  for (int round = 0; round < 5 && has_changed; ++round) {
    has_changed = false;
    for (unsigned i = 0; i < column.size; ++i)
      has_changed |= !hn::AllFalse(
          Floats(), improve(column.values[i], column.weights[i], range, codes[i], sums));
  }

  const auto is_zero = hn::Lt(hn::Abs(extreme), all(least_magnitude));
  const Vector scale = hn::IfThenElseZero(hn::AndNot(is_zero, hn::Gt(sums.squares, all(0))),
                                          hn::Div(sums.products, sums.squares));
  Fits{scale, all(0), all(0), all(0)}.store(column, fits);
  for (unsigned i = 0; i < column.size; ++i) {
    std::array<std::int32_t, lanes> row{};
    hn::StoreU(hn::ConvertTo(Ints(), hn::IfThenZeroElse(is_zero, hn::Add(codes[i], all(half)))),
               Ints(), row.data());
    for (std::size_t lane = 0; lane < column.count; ++lane)
      out[(column.first + lane) * column.size + i] = static_cast<std::uint8_t>(row[lane]);
  }
}

}  // namespace tenfold::kernels::simd::HWY_NAMESPACE::searching

namespace tenfold::kernels::simd::HWY_NAMESPACE {

void fit_ranges(const Groups& groups, const RangeSearch& search, Fit* fits) {
  using namespace searching;
  RangeState a{};
  RangeState b{};
  for (std::size_t first = 0; first < groups.count; first += 2 * lanes) {
    load(a.column, groups, first);
    load(b.column, groups, first + lanes < groups.count ? first + lanes : first);
    search.is_absolute ? search_ranges<true>(a, b, search) : search_ranges<false>(a, b, search);
    a.store(fits);
    b.store(fits);
  }
}

void fit_symmetrics(const Groups& groups, int half, Fit* fits) {
  using namespace searching;
  Column column{};
  for (std::size_t first = 0; first < groups.count; first += lanes) {
    load(column, groups, first);
    search_symmetric(column, half).store(column, fits);
  }
}

void refine_symmetrics(const Groups& groups, int half, Fit* fits, std::uint8_t* codes) {
  using namespace searching;
  Column column{};
  for (std::size_t first = 0; first < groups.count; first += lanes) {
    load(column, groups, first);
    refine(column, half, fits, codes);
  }
}

void round_all_to_steps(const Groups& groups, const Step* steps, int low, int high,
                        std::uint8_t* codes) {
  using namespace searching;
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::Rebind<std::uint8_t, Ints> bytes;
  for (std::size_t group = 0; group < groups.count; ++group) {
    const auto [step, offset] = steps[group];
    for (std::size_t i = group * groups.size, end = i + groups.size; step != 0 && i < end;
         i += lanes) {
      const Vector exact =
          hn::Div(hn::Add(hn::LoadU(Floats(), groups.values + i), all(offset)), all(step));
      const Vector code = hn::Sub(Codes{low, high}.of_any(exact), all(low));
      hn::StoreU(hn::DemoteTo(bytes, hn::ConvertTo(Ints(), code)), bytes, codes + i);
    }
  }
}

}  // namespace tenfold::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenfold::kernels::simd {

HWY_EXPORT(fit_ranges);
HWY_EXPORT(fit_symmetrics);
HWY_EXPORT(refine_symmetrics);
HWY_EXPORT(round_all_to_steps);

void fit_range(const Groups& groups, const RangeSearch& search, Fit* fits) {
  HWY_DYNAMIC_DISPATCH(fit_ranges)(groups, search, fits);
}

void fit_symmetric(const Groups& groups, int half, Fit* fits) {
  HWY_DYNAMIC_DISPATCH(fit_symmetrics)(groups, half, fits);
}

void refine_symmetric(const Groups& groups, int half, Fit* fits, std::uint8_t* codes) {
  HWY_DYNAMIC_DISPATCH(refine_symmetrics)(groups, half, fits, codes);
}

void round_to_steps(const Groups& groups, const Step* steps, int low, int high,
                    std::uint8_t* codes) {
  HWY_DYNAMIC_DISPATCH(round_all_to_steps)(groups, steps, low, high, codes);
}

}  // namespace tenfold::kernels::simd
#endif
