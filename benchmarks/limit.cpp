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
#include <string>
#include <thread>
#include <vector>

namespace {

/// Calls `work(offset, size, scratch)` for each piece, on every CPU.
template <class Work>
bool in_pieces(std::size_t total, std::size_t piece, Work work) {
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> fine = true;
  std::vector<std::jthread> threads(std::thread::hardware_concurrency());
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      std::vector<char> scratch(piece);
      for (std::size_t at = next.fetch_add(piece); at < total; at = next.fetch_add(piece)) {
        if (!work(static_cast<off_t>(at), std::min(piece, total - at), scratch.data()))
          fine = false;
      }
    });
  }
  threads.clear();
  return fine;
}

bool read_whole(int in, std::size_t size) {
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ::madvise(memory, size, MADV_HUGEPAGE);
  return in_pieces(size, 4 << 20, [&](off_t at, std::size_t count, char*) {
    return ::pread(in, static_cast<char*>(memory) + at, count, at) > 0;
  });
}

bool copy_part(int in, std::size_t size, const char* target, unsigned divisor) {
  const int out = ::open(target, O_WRONLY | O_CREAT | O_EXCL, 0666);
  ::fallocate(out, 0, 0, static_cast<off_t>(size / divisor));
  return in_pieces(size, 1 << 20, [&](off_t at, std::size_t count, char* scratch) {
    return ::pread(in, scratch, count, at) > 0 &&
           ::pwrite(out, scratch, count / divisor, at / divisor) >= 0;
  });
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
