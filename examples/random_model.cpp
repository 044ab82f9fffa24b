// Writes a small float32 checkpoint with random weights, row by row: random_model OUT
#include <tenfold/tenfold.h>

#include <algorithm>
#include <iostream>
#include <random>

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  std::mt19937 random(0);
  std::normal_distribution<float> normal(0, 0.02F);
  tenfold::Writer writer(argv[1]);
  const auto add = [&](const std::string& name, std::uint64_t rows, std::uint64_t columns) {
    writer.declare(name, tenfold::DType::float32, {rows, columns});
    std::vector<float> row(columns);
    for (std::uint64_t i = 0; i < rows; ++i) {
      std::ranges::generate(row, [&] { return normal(random); });
      writer.append(std::as_bytes(std::span(row)));
    }
  };
  add("embed.weight", 8000, 256);
  for (const std::string layer : {"layers.0", "layers.1"}) {
    add(layer + ".attention.weight", 768, 256);
    add(layer + ".mlp.weight", 1024, 256);
  }
  writer.commit();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
