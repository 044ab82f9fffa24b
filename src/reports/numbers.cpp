// Formats elements as NumPy prints them. Each float gets the fewest digits that read back to the
// same value in its own dtype, found by trying longer and longer precisions. For an array, the
// range of magnitudes decides between fixed and scientific notation, and all elements are padded to
// one width so that their decimal points line up.
#include "reports/numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/dtype.h"
#include "core/text.h"
#include "kernels/cast.h"
#include "model/layout.h"

namespace tenfold::reports {
namespace {

using Words = std::vector<std::string>;

template <class T>
std::vector<T> all_as(const std::vector<Tensor>& pieces) {
  std::vector<T> values;
  for (const Tensor& piece : pieces)
    std::ranges::copy(piece.to_vector<T>(Casting::saturate), std::back_inserter(values));
  return values;
}

double rounded_to(DType dtype, double value) {
  std::array<std::byte, 8> stored{};
  const auto room = std::span(stored).first(item_size(dtype));
  if (kernels::cast(DType::float64, std::as_bytes(std::span(&value, 1)), dtype, room,
                    Casting::round))
    return HUGE_VAL;
  kernels::cast(dtype, room, DType::float64, std::as_writable_bytes(std::span(&value, 1)),
                Casting::exact);
  return value;
}

double parsed(std::string_view text) {
  double value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

/// A finite number in three parts, as in "-1", "25" and "e+07".
struct Digits {
  std::string whole;
  std::string fraction;
  std::string exponent;
};

/// A decimal with its last digit one higher unless that is a nine.
std::string rounded_up(std::string text) {
  if (char& last = text[std::min(text.find('e'), text.size()) - 1]; last != '9') ++last;
  return text;
}

/// Returns the fewest digits that tell `value` from every other value of `dtype`, with at most
/// `most` of them after the point.
Digits digits_of(double value, DType dtype, bool scientific, int most) {
  const int leading = value == 0 ? 0 : static_cast<int>(std::floor(std::log10(std::abs(value))));
  const auto stands_for_it = [&](const std::string& decimal) {
    return rounded_to(dtype, parsed(decimal)) == value;
  };
  int precision = 0;
  bool rounds_up = false;
  for (; precision < 16; ++precision) {
    const std::string nearest = fmt::format("{:.{}e}", value, precision);
    if (stands_for_it(nearest)) break;
    // Above a power of two, values are spaced twice as widely as below it, so a decimal that is
    // rounded up may read back correctly where the nearest one does not.
    if (!stands_for_it(rounded_up(nearest))) continue;
    rounds_up =
        precision - (scientific ? 0 : leading) <= most && (scientific || precision >= leading);
    break;
  }
  std::string text = scientific
                         ? fmt::format("{:.{}e}", value, std::min(precision, most))
                         : fmt::format("{:.{}f}", value, std::clamp(precision - leading, 0, most));
  if (rounds_up) text = rounded_up(text);
  const std::size_t end = std::min(text.find('e'), text.size());
  const std::size_t point = std::min(text.find('.'), end);
  Digits digits{text.substr(0, point), point == end ? "" : text.substr(point + 1, end - point - 1),
                text.substr(end)};
  digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  return digits;
}

/// The magnitude from which NumPy turns to scientific notation.
double scientific_from(DType dtype, double for_doubles) {
  return dtype == DType::float64 ? for_doubles : dtype == DType::float32 ? 1e6 : 1e3;
}

std::string special(double value, bool with_sign) {
  return fmt::format("{}{}",
                     value < 0   ? "-"
                     : with_sign ? "+"
                                 : "",
                     std::isnan(value) ? "nan" : "inf");
}

std::string format_scalar(double value, DType dtype, bool with_point) {
  if (!std::isfinite(value)) return special(value, false);
  const bool scientific =
      value != 0 && (std::abs(value) < 1e-4 || std::abs(value) >= scientific_from(dtype, 1e16));
  const auto [whole, fraction, exponent] = digits_of(value, dtype, scientific, 30);
  return whole +
         (!fraction.empty()           ? '.' + fraction
          : with_point && !scientific ? ".0"
                                      : "") +
         exponent;
}

Words format_floats(const std::vector<double>& values, DType dtype, bool with_sign) {
  double least = HUGE_VAL;
  double most = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  const bool scientific = most >= scientific_from(dtype, 1e8) || least < rounded_to(dtype, 1e-4) ||
                          rounded_to(dtype, most / least) > 1000;
  std::vector<Digits> parts(values.size());
  std::size_t left = 0;
  std::size_t right = 0;
  std::size_t exponent = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    parts[i] = digits_of(values[i], dtype, scientific, 8);
    if (with_sign && !std::signbit(values[i])) parts[i].whole.insert(0, 1, '+');
    left = std::max(left, parts[i].whole.size());
    right = std::max(right, parts[i].fraction.size());
    exponent = std::max(exponent, parts[i].exponent.size());
  }
  std::size_t width = left + 1 + right + exponent;
  for (const double value : values)
    width = std::max(width, std::isfinite(value) ? 0 : special(value, with_sign).size());

  Words words;
  for (std::size_t i = 0; i < values.size(); ++i) {
    Digits& digits = parts[i];
    if (scientific && std::isfinite(values[i])) {
      // Extend a short fraction to the common length with the value's real digits, not with zeros.
      if (digits.fraction.size() < right) {
        const std::string text = fmt::format("{:.{}e}", std::abs(values[i]), right);
        digits.whole.back() = text[0];
        digits.fraction = text.substr(2, right);
        digits.exponent = text.substr(2 + right);
      }
      digits.exponent.insert(2, exponent - std::min(exponent, digits.exponent.size()), '0');
    }
    const std::string word =
        std::isfinite(values[i])
            ? fmt::format("{}.{:<{}}{}", digits.whole, digits.fraction, right, digits.exponent)
            : special(values[i], with_sign);
    words.push_back(fmt::format("{:>{}}", word, width));
  }
  return words;
}

Words format_complex(const std::vector<std::complex<double>>& values, DType part, bool alone) {
  if (alone) {
    const std::string imaginary = format_scalar(values[0].imag(), part, false) + 'j';
    if (values[0].real() == 0 && !std::signbit(values[0].real())) return {imaginary};
    return {fmt::format("({}{}{})", format_scalar(values[0].real(), part, false),
                        imaginary.starts_with('-') ? "" : "+", imaginary)};
  }
  std::vector<double> reals;
  std::vector<double> imaginaries;
  for (const auto value : values) {
    reals.push_back(value.real());
    imaginaries.push_back(value.imag());
  }
  Words words = format_floats(reals, part, false);
  Words halves = format_floats(imaginaries, part, true);
  for (std::size_t i = 0; i < words.size(); ++i)
    words[i] += halves[i].insert(halves[i].find_last_not_of(' ') + 1, 1, 'j');
  return words;
}

template <class T>
Words format_integers(const std::vector<T>& values) {
  std::size_t width = 0;
  for (const T value : values) width = std::max(width, fmt::formatted_size("{}", value));
  Words words;
  for (const T value : values) words.push_back(fmt::format("{:>{}}", value, width));
  return words;
}

Words format_text(const std::vector<Tensor>& pieces, bool alone) {
  Words words;
  for (const Tensor& piece : pieces) {
    if (piece.dtype() == DType::string) {
      for (const std::string& text : piece.strings())
        words.push_back(alone
                            ? printable(text)
                            : fmt::format("{}'{}'", piece.is_binary() ? "b" : "", printable(text)));
      continue;
    }
    std::vector<std::byte> bytes(piece.nbytes());
    piece.read_into(bytes);
    const std::uint64_t size = item_size(piece.parts()[0]);
    for (std::size_t at = 0; at < bytes.size(); at += size)
      words.push_back("0x" + to_hex(std::span(bytes).subspan(at, size)));
  }
  return words;
}

}  // namespace

Words format_elements(const std::vector<Tensor>& pieces, bool alone) {
  const DType dtype = pieces[0].dtype();
  Words words;
  switch (info(dtype).category) {
    case Category::boolean:
      for (const auto value : all_as<std::uint8_t>(pieces))
        words.emplace_back(value == 0 ? "False" : alone ? "True" : " True");
      return words;
    case Category::signed_integer:
      return format_integers(all_as<std::int64_t>(pieces));
    case Category::unsigned_integer:
      return format_integers(all_as<std::uint64_t>(pieces));
    case Category::floating:
      return alone ? Words{format_scalar(all_as<double>(pieces)[0], dtype, true)}
                   : format_floats(all_as<double>(pieces), dtype, false);
    case Category::complex:
      return format_complex(all_as<std::complex<double>>(pieces), component_type(dtype), alone);
    default:
      return format_text(pieces, alone);
  }
}

}  // namespace tenfold::reports
