// Fails if reading a row of a mapped tensor allocates. It is a program of its own, since it
// replaces operator new.
#include <tenfold/tenfold.h>

#include <cstdlib>
#include <iostream>
#include <new>

namespace {
std::size_t allocations = 0;
}  // namespace

// NOLINTBEGIN(*-no-malloc,misc-new-delete-overloads)
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}
// NOLINTEND(*-no-malloc,misc-new-delete-overloads)

int main() try {
  using namespace tenfold;
  const Tensor floats =
      Tensor::from_vector(std::vector<float>(std::size_t{8} * 4096, 1), {8, 4096});
  Archive made;
  made.add("float16", floats.astype(DType::float16));
  for (const char* type : {"q4_0", "q8_0", "q4_k", "q6_k"}) made.add(type, floats.quantize(type));
  save(made, "row_allocations.gguf");

  std::vector<std::byte> out(4096 * sizeof(float));
  for (const auto& [name, tensor] : open("row_allocations.gguf")) {
    for (const auto dtype : {std::optional(DType::float32), {DType::bfloat16}, {}}) {
      const std::size_t at_first = allocations;
      const RowReader reader(tensor, dtype);
      const std::size_t before = allocations;
      reader.read(5, std::span(out).first(reader.row_bytes()));
      if (before == at_first) throw std::logic_error("allocations are not counted");
      if (allocations != before) throw std::logic_error("a row of " + name + " allocated");
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
