// Fetches scattered rows of a GGUF's first tensor, and prints the seconds that a million take.
//   row_fetch LIBRARY copy|dequantize FILE
// LIBRARY is "tenfold", or the path of libggml-base.so for a bare memcpy or ggml's own function.
#include <tenfold/tenfold.h>

#include <chrono>
#include <cstring>
#include <iostream>

#include "ggml_library.h"

namespace {

template <class Fetch>
double seconds_for_a_million(std::uint64_t rows, Fetch fetch) {
  constexpr std::uint64_t count = 200'000;
  for (std::uint64_t row = 0; row < rows; ++row) fetch(row);
  const auto start = std::chrono::steady_clock::now();
  for (std::uint64_t i = 0; i < count; ++i) fetch(i * 7919 % rows);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return elapsed.count() * 1e6 / count;
}

double measure(const std::string& library, bool copies, const tenfold::Tensor& tensor) {
  const tenfold::RowReader reader(tensor,
                                  copies ? std::nullopt : std::optional(tenfold::DType::float32));
  std::vector<std::byte> out(reader.row_bytes());
  const std::uint64_t rows = reader.rows();
  if (library == "tenfold")
    return seconds_for_a_million(rows, [&](std::uint64_t row) { reader.read(row, out); });

  using Function = void(const void*, void*, std::int64_t);
  Function* convert = [](const void* from, void* to, std::int64_t size) {
    std::memcpy(to, from, static_cast<std::size_t>(size));
  };
  if (!copies) {
    convert = find_in<Function>(library, tensor.layout() == tenfold::layouts::dense
                                             ? "ggml_fp16_to_fp32_row"
                                             : "dequantize_row_" + ggml_name_of(tensor));
  }
  const tenfold::Buffer stored = tensor.part_values("data").bytes();
  const auto length = static_cast<std::int64_t>(copies ? out.size() : tensor.shape()[1]);
  Function* volatile call = convert;
  return seconds_for_a_million(rows, [&](std::uint64_t row) {
    call(stored.data() + stored.size() / rows * row, out.data(), length);
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const tenfold::Tensor tensor = tenfold::open(words.at(3)).begin()->tensor;
  std::cout << measure(words[1], words[2] == "copy", tensor) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
