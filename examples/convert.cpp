// Converts a model to bfloat16, and verifies the result: convert SRC DST
#include <tenfold/tenfold.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  tenfold::convert(argv[1], argv[2], {.save = {.dtype = tenfold::DType::bfloat16}});
  const tenfold::Verification result = tenfold::verify(argv[2]);
  std::cout << to_json(result) << '\n';
  return result.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
