// What the machine can do with no format, checks or casts in the way.
//   limit read FILE          reads the file into fresh huge pages on every CPU
//   limit copy FILE OUT N    reads the file and writes one Nth as many bytes
// Prints the seconds that it took.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace {

bool read_whole(int in, std::size_t size) {
  constexpr std::size_t piece = 4 << 20;
  auto* memory = static_cast<char*>(
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ::madvise(memory, size, MADV_HUGEPAGE);
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> fine = true;
  std::vector<std::jthread> threads(std::thread::hardware_concurrency());
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t at = next.fetch_add(piece); at < size; at = next.fetch_add(piece)) {
        if (::pread(in, memory + at, std::min(piece, size - at), static_cast<off_t>(at)) <= 0)
          fine = false;
      }
    });
  }
  threads.clear();
  return fine;
}

/// Writes to one file take turns in the kernel, so one thread writes while another reads.
bool copy_part(int in, std::size_t size, const char* target, unsigned divisor) {
  constexpr std::size_t piece = 1 << 20;
  std::atomic<bool> fine = true;
  const auto sweep = [&](std::size_t total, auto transfer) {
    // Copies to and from memory that is not aligned can take twice as long.
    const std::unique_ptr<char, decltype(&std::free)> scratch(
        static_cast<char*>(std::aligned_alloc(4096, piece)), std::free);
    std::fill_n(scratch.get(), piece, 1);
    for (std::size_t at = 0; at < total; at += piece) {
      if (transfer(scratch.get(), static_cast<off_t>(at)) <= 0) fine = false;
    }
  };
  std::jthread reader(
      [&] { sweep(size, [&](char* to, off_t at) { return ::pread(in, to, piece, at); }); });
  const int out = ::open(target, O_WRONLY | O_CREAT | O_EXCL, 0666);
  ::fallocate(out, 0, 0, static_cast<off_t>(size / divisor));
  sweep(size / divisor, [&](char* from, off_t at) { return ::pwrite(out, from, piece, at); });
  reader.join();
  return fine;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 5) return 2;
  const auto start = std::chrono::steady_clock::now();
  const int in = ::open(argv[2], O_RDONLY);
  const std::size_t size = std::filesystem::file_size(argv[2]);
  if (!(argc == 3 ? read_whole(in, size)
                  : copy_part(in, size, argv[3], static_cast<unsigned>(std::stoul(argv[4])))))
    return 1;
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
