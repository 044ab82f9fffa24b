// Writes a one-layer model: make_weights weights.safetensors
#include <tenfold/tenfold.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  tenfold::Writer writer(argv[1]);
  writer.metadata().set("description", "y = weight x + bias");
  writer.add("weight", tenfold::Tensor::from_vector<float>({1, 2, 3, 4, 5, 6}, {2, 3}));
  writer.add("bias", tenfold::Tensor::from_vector<float>({0.5, -0.5}, {2}));
  writer.commit();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
