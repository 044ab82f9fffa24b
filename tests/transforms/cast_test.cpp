#include <cfenv>

#include "fixtures.h"

namespace tenfold::test {
namespace {

template <class T>
Tensor of(std::vector<T> values) {
  const Shape shape{values.size()};
  return Tensor::from_vector(std::move(values), shape);
}

/// As in "2 inexact", or "fine".
std::string outcome(const Tensor& tensor, DType dtype, Casting casting = Casting::exact,
                    unsigned threads = 0) {
  try {
    bytes_of(tensor.astype(dtype, casting), {.threads = threads});
  } catch (const CastError& error) {
    return std::to_string(error.index()) + " " + std::string(to_string(error.reason()));
  }
  return "fine";
}

template <class T>
std::vector<double> through(std::vector<T> values, DType dtype, Casting casting) {
  return of(std::move(values)).astype(dtype, casting).template to_vector<double>();
}

TEST(Casts, ExactNamesTheFirstElementAndWhy) {
  EXPECT_EQ(outcome(of<std::int64_t>({1LL << 53, (1LL << 53) + 1}), DType::float64), "1 inexact");
  EXPECT_EQ(outcome(of<std::int64_t>({1LL << 62, INT64_MIN}), DType::bfloat16), "fine");
  EXPECT_EQ(outcome(of<float>({1, 2.5, 300}), DType::int8), "1 non_integral");
  EXPECT_EQ(outcome(of<float>({1, 300, 2.5}), DType::int8), "1 out_of_range");
  EXPECT_EQ(outcome(of<float>({0.1F, 1e9}), DType::float16), "0 inexact");
  EXPECT_EQ(outcome(of<double>({0x1p63}), DType::int64), "0 out_of_range");
  EXPECT_EQ(outcome(of<double>({-0x1p63, -0.0}), DType::int64), "fine");
  EXPECT_EQ(outcome(of<std::uint64_t>({UINT64_MAX}), DType::int64), "0 out_of_range");
  EXPECT_EQ(outcome(of<int>({0, 1, 2}), DType::bool_), "2 out_of_range");
  EXPECT_EQ(outcome(of<int>({-8, 7, 8}), DType::int4), "2 out_of_range");
}

TEST(Casts, NanAndInfinityPassOnlyIntoTypesThatHaveThem) {
  EXPECT_EQ(outcome(of<double>({NAN, INFINITY}), DType::float16), "fine");
  EXPECT_EQ(outcome(of<double>({NAN, INFINITY}), DType::float8_e4m3fn, Casting::round),
            "1 out_of_range");
  EXPECT_EQ(outcome(of<double>({INFINITY, NAN}), DType::float4_e2m1fn, Casting::saturate),
            "1 out_of_range");
  EXPECT_EQ(outcome(of<double>({INFINITY, NAN}), DType::int32, Casting::saturate),
            "1 non_integral");
}

TEST(Casts, RoundingHappensOnce) {
  // Each is just past a tie, and would land on it in float32 or float64.
  EXPECT_THAT(through<double>({1 + 0x1p-11 + 0x1p-40}, DType::float16, Casting::round),
              ElementsAre(1 + 0x1p-10));
  EXPECT_THAT(
      through<std::int64_t>({(1LL << 60) + (1LL << 52) + 1}, DType::bfloat16, Casting::round),
      ElementsAre(0x1p60 + 0x1p53));
  EXPECT_THAT(
      through<std::int64_t>({(1LL << 60) + (1LL << 36) + 1}, DType::float32, Casting::round),
      ElementsAre(0x1p60 + 0x1p37));
  EXPECT_THAT(through<float>({0.5, 1.5, 2.5, -2.5}, DType::int8, Casting::round),
              ElementsAre(0, 2, 2, -2));
}

TEST(Casts, SaturateClampsFiniteValues) {
  EXPECT_THAT(through<double>({1e300, -7e4, INFINITY}, DType::float16, Casting::saturate),
              ElementsAre(65504, -65504, INFINITY));
  EXPECT_THAT(through<double>({1e300}, DType::float32, Casting::saturate),
              ElementsAre(0x1.fffffep127));
  EXPECT_THAT(through<double>({1e300, -3, 2.5}, DType::uint2, Casting::saturate),
              ElementsAre(3, 0, 2));
}

TEST(Casts, AnImaginaryPartIsNeverDropped) {
  using Complex = std::complex<float>;
  EXPECT_EQ(outcome(of<Complex>({{1, 0}, {2, 1}}), DType::float64, Casting::saturate), "1 inexact");
  EXPECT_EQ(outcome(of<std::complex<double>>({{1, 0}, {2, 0.1}}), DType::complex64), "1 inexact");
  EXPECT_THAT(of<Complex>({{3, -0.0F}}).to_vector<int>(), ElementsAre(3));
  EXPECT_THAT(of<int>({3}).to_vector<Complex>(), ElementsAre(Complex(3, 0)));
}

TEST(Casts, TheFirstFaultIsFoundOnAnyThreadCount) {
  std::vector<float> values(5 << 20);
  values[(2 << 20) - 1] = values[2 << 20] = values.back() = 1e9;
  const Tensor tensor = of(std::move(values));
  for (const unsigned threads : {1U, 2U, 7U})
    EXPECT_EQ(outcome(tensor, DType::float16, Casting::round, threads), "2097151 out_of_range");
}

TEST(Casts, TheMessageGivesTheValueAndTheRemedy) {
  EXPECT_FAILS(cast, "element 1 (-3.4e+38) is out of range for float16; pass casting=saturate",
               bytes_of(of<float>({0, -3.4e38F}).astype(DType::float16, Casting::round)));
}

TEST(Casts, IgnoreTheCallersRoundingMode) {
  std::fesetround(FE_UPWARD);
  const auto rounded = through<float>({2.25, 0x1.1p-24F}, DType::float16, Casting::round);
  const auto whole = through<float>({2.25}, DType::int8, Casting::round);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(rounded, ElementsAre(2.25, 0x1p-24));
  EXPECT_THAT(whole, ElementsAre(2));
}

TEST(Casts, AnyByteRangeEqualsThatRangeOfTheWhole) {
  for (const DType dtype :
       {DType::float6_e3m2fn, DType::int4, DType::bfloat16, DType::complex128}) {
    const Tensor cast = ramp({21}).astype(dtype, Casting::saturate);
    const std::string whole = bytes_of(cast);
    for (std::size_t offset = 0; offset < whole.size(); ++offset) {
      for (const std::size_t size :
           {std::size_t{1}, (whole.size() - offset) / 2, whole.size() - offset}) {
        EXPECT_EQ(read_range(*cast.part("data").source, offset, size), whole.substr(offset, size));
      }
    }
  }
}

}  // namespace
}  // namespace tenfold::test
