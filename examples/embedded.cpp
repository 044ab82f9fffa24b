// Runs a model whose weights are part of the program, without copying them.
#include <tenfold/tenfold.h>

#include <array>
#include <iostream>
#include <numeric>

asm(".pushsection .rodata\n"
    ".balign 64\n"
    "weights_begin: .incbin \"" WEIGHTS
    "\"\n"
    "weights_end:\n"
    ".popsection");
extern "C" const char weights_begin[], weights_end[];  // NOLINT(modernize-avoid-c-arrays)

int main() try {
  const auto size = static_cast<std::size_t>(weights_end - weights_begin);
  const tenfold::Archive model = tenfold::open(tenfold::Buffer::from_static(weights_begin, size));
  const auto weight = model.at("weight").view<float>();
  const auto bias = model.at("bias").view<float>();

  const std::array<float, 3> x{1, 0, 2};
  for (std::size_t row = 0; row < bias.size(); ++row) {
    std::cout << std::inner_product(x.begin(), x.end(), &weight[row * x.size()], bias[row]) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
