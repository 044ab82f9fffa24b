// on_target                          lists the SIMD targets
// on_target TARGET FROM TO CASTING   casts standard input, and writes the results and then a
//                                         byte for each: 0, or the reason of its fault plus one
// on_target TARGET quantize|dequantize TYPE   turns standard input into blocks, or back
// on_target TARGET weigh TYPE   the same for one row, which is followed by its importance
#include <algorithm>
#include <cstring>
#include <iostream>
#include <sstream>
#include <string>

#include "core/dtype.h"
#include "kernels/blocks.h"
#include "kernels/cast.h"
#include "kernels/targets.h"

namespace {

int convert_blocks(std::string_view direction, std::string_view name, const std::string& in) {
  const auto& type = *std::ranges::find(tenfold::block_types, name, &tenfold::BlockType::name);
  if (direction == "dequantize") {
    std::vector<float> values(in.size() / type.bytes * type.elements);
    tenfold::kernels::dequantize(type, std::as_bytes(std::span(in)), values.data());
    std::cout.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * 4);
    return 0;
  }
  std::vector<float> values(in.size() / sizeof(float));
  std::memcpy(values.data(), in.data(), in.size());
  const std::size_t count = direction == "weigh" ? values.size() / 2 : values.size();
  std::string out(count / type.elements * type.bytes, '\0');
  const auto fault = tenfold::kernels::quantize(type, std::span(values).first(count),
                                                reinterpret_cast<std::byte*>(out.data()),
                                                std::span(values).subspan(count));
  std::cout << out;
  return fault ? 1 : 0;
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace tenfold;
  using namespace tenfold::test;
  for (const auto target : runnable_targets()) {
    if (argc == 1) std::cout << hwy::TargetName(target) << '\n';
    if (argc < 4 || std::string(argv[1]) != hwy::TargetName(target)) continue;
    choose_target(target);
    std::ios::sync_with_stdio(false);
    const std::string in = (std::ostringstream() << std::cin.rdbuf()).str();
    if (argc == 4) return convert_blocks(argv[2], argv[3], in);
    const DType from = parse_dtype(argv[2]);
    const DType to = parse_dtype(argv[3]);
    std::string faults(in.size() / item_size(from), '\0');
    std::string out(faults.size() * item_size(to), '\0');
    for (std::size_t done = 0, run = 1; done < faults.size();) {
      const std::size_t count = std::min(run, faults.size() - done);
      const auto rest =
          std::as_bytes(std::span(in)).subspan(done * item_size(from), count * item_size(from));
      const auto room = std::as_writable_bytes(std::span(out))
                            .subspan(done * item_size(to), count * item_size(to));
      const auto fault = kernels::cast(from, rest, to, room, parse_casting(argv[4]));
      done += fault ? fault->index : count;
      if (fault) faults[done++] = static_cast<char>(static_cast<int>(fault->reason) + 1);
      run = fault ? 3 : 2 * run + 1;
    }
    std::cout << out << faults;
    return 0;
  }
  return argc == 1 ? 0 : 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
