// One job from C++, by Tenfold or by ggml. Prints the seconds of the second of two runs.
//   beside_ggml LIBRARY open|dequantize|quantize FILE
// LIBRARY is "tenfold" or the path of libggml-base.so. The last two jobs take the file's first
// tensor from memory into memory that has been used, on every CPU.
#include <tenfold/tenfold.h>

#include <chrono>
#include <functional>
#include <iostream>
#include <thread>

#include "ggml_library.h"

namespace {

std::function<void()> opening(const std::string& library, const std::string& file) {
  if (library == "tenfold") return [=] { tenfold::open(file); };
  struct Options {
    bool no_alloc = true;
    void* context = nullptr;
  };
  return [=, open = find_in<void*(const char*, Options)>(library, "gguf_init_from_file"),
          close = find_in<void(void*)>(library, "gguf_free")] { close(open(file.c_str(), {})); };
}

std::function<void()> converting(const std::string& library, bool quantizes,
                                 const std::string& file) {
  const tenfold::Tensor tensor =
      tenfold::open(tenfold::Buffer::copy_of(tenfold::Buffer::map(file).bytes())).begin()->tensor;
  const tenfold::Tensor result = quantizes ? tensor.quantize("q8_0") : tensor.dequantize();
  const auto out = std::make_shared<std::vector<std::byte>>(result.nbytes());
  if (library == "tenfold") return [=] { result.part_values("data").read_into(*out); };

  auto* convert = find_in<void(const void*, void*, std::int64_t)>(
      library, quantizes ? "quantize_row_q8_0_ref" : "dequantize_row_" + ggml_name_of(tensor));
  return [=, in = tensor.part_values("data").bytes()] {
    const std::uint64_t rows = tensor.shape()[0];
    std::vector<std::jthread> threads(std::thread::hardware_concurrency());
    for (std::uint64_t i = 0; i < threads.size(); ++i) {
      const std::uint64_t first = rows * i / threads.size();
      const std::uint64_t count = rows * (i + 1) / threads.size() - first;
      threads[i] =
          std::jthread(convert, in.data() + in.size() / rows * first,
                       out->data() + out->size() / rows * first, count * tensor.shape()[1]);
    }
  };
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const auto job = words.at(2) == "open"
                       ? opening(words[1], words.at(3))
                       : converting(words[1], words[2] == "quantize", words.at(3));
  job();
  const auto start = std::chrono::steady_clock::now();
  job();
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
