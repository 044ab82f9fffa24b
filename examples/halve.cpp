// Casts a model's float32 matrices to bfloat16 and keeps the rest: halve IN OUT
#include <tenfold/tenfold.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const tenfold::Archive model = tenfold::open(argv[1]);
  tenfold::Archive out = model;
  for (const auto& [name, tensor] : model) {
    if (tensor.dtype() == tenfold::DType::float32 && tensor.shape().size() >= 2) {
      // Nothing is read here: the cast happens as `save` streams the tensor.
      out.replace(name, tensor.astype(tenfold::DType::bfloat16, tenfold::Casting::round));
    }
  }
  tenfold::save(out, argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
