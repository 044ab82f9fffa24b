// What the machine can do with no format, checks or casts in the way. Prints the seconds it took.
//   limit read FILE [BYTES]      reads the file into fresh huge pages on every CPU
//   limit direct FILE            the same, past the page cache, four reads at a time
//   limit scan FILE              reads the file into small buffers on every CPU
//   limit touch FILE             maps the file and reads a byte of each page on every CPU
//   limit write OUT BYTES [sync] writes that many bytes
//   limit copy FILE OUT N        reads the file and writes one Nth as many bytes
//   limit join OUT FILE...       reads the files on every CPU, and writes as many bytes as the
//   first has limit move IN OUT fresh|used reads IN bytes of memory and writes OUT, on every CPU
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr std::size_t piece = 2 << 20;

void require(bool done) {
  if (!done) throw std::runtime_error("a system call failed");
}

char* map(std::size_t size, int file = -1) {
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  require(memory != MAP_FAILED);
  ::madvise(memory, size, MADV_HUGEPAGE);
  return static_cast<char*>(memory);
}

char* used_memory(std::size_t size) { return static_cast<char*>(std::memset(map(size), 1, size)); }

void on_every_cpu(std::size_t size,
                  const std::function<void(std::size_t at, std::size_t count)>& work,
                  unsigned least = 1) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads(std::max(least, std::thread::hardware_concurrency()));
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t at = next.fetch_add(2 * piece); at < size; at = next.fetch_add(2 * piece))
        work(at, std::min(2 * piece, size - at));
    });
  }
}

/// Writes to one file take turns in the kernel, so more threads would not help.
void write_file(const std::string& path, std::size_t size, bool sync) {
  const char* bytes = used_memory(piece);
  const int out = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | (sync ? O_DIRECT : 0), 0666);
  ::fallocate(out, 0, 0, static_cast<off_t>(size));
  const auto put = [&](std::size_t at, std::size_t count) {
    for (const std::size_t end = at + count; at < end; at += piece)
      require(::pwrite(out, bytes, piece, static_cast<off_t>(at)) > 0);
  };
  sync ? on_every_cpu(size, put) : put(0, size);
  require(!sync || ::fsync(out) == 0);
}

void scan_file(const std::string& path) {
  const int in = ::open(path.c_str(), O_RDONLY);
  on_every_cpu(std::filesystem::file_size(path), [&](std::size_t at, std::size_t count) {
    constexpr std::size_t step = 256 << 10;
    alignas(4096) thread_local std::array<char, step> scratch;
    for (const std::size_t end = at + count; at < end; at += step)
      require(::pread(in, scratch.data(), step, static_cast<off_t>(at)) > 0);
  });
}

std::function<void()> prepare(const std::vector<std::string>& words) {
  const std::string& job = words.at(1);
  if (job == "write")
    return [=] { write_file(words.at(2), std::stoull(words.at(3)), words.size() > 4); };
  if (job == "scan") return [=] { scan_file(words.at(2)); };
  if (job == "join") {
    return [=] {
      const std::jthread reader([&] { std::for_each(words.begin() + 3, words.end(), scan_file); });
      write_file(words.at(2), std::filesystem::file_size(words.at(3)), false);
    };
  }
  if (job == "move") {
    const std::size_t in_size = std::stoull(words.at(2));
    const std::size_t out_size = std::stoull(words.at(3));
    const char* in = used_memory(in_size);
    char* out = words.at(4) == "used" ? used_memory(out_size) : map(out_size);
    return [=] {
      on_every_cpu(out_size, [&](std::size_t at, std::size_t count) {
        const double share = static_cast<double>(in_size) / static_cast<double>(out_size);
        const auto scaled = [&](std::size_t bytes) {
          return static_cast<std::size_t>(static_cast<double>(bytes) * share);
        };
        std::memset(out + at, std::memchr(in + scaled(at), 0, scaled(count)) != nullptr ? 1 : 2,
                    count);
      });
    };
  }
  const int in = ::open(words.at(2).c_str(), O_RDONLY | (job == "direct" ? O_DIRECT : 0));
  const std::size_t size = job == "read" && words.size() > 3 ? std::stoull(words[3])
                                                             : std::filesystem::file_size(words[2]);
  const auto read = [in](char* to, std::size_t at, std::size_t count) {
    require(::pread(in, to, count, static_cast<off_t>(at)) > 0);
  };
  if (job == "read")
    return [=] {
      on_every_cpu(size, [&, memory = map(size)](std::size_t at, std::size_t count) {
        read(memory + at, at, count);
      });
    };
  if (job == "direct") {
    return [=] {
      on_every_cpu(
          size,
          [&, memory = map(size + 2 * piece)](std::size_t at, std::size_t) {
            read(memory + at, at, 2 * piece);
          },
          4);
    };
  }
  if (job == "touch") {
    return [=] {
      on_every_cpu(size, [memory = static_cast<const volatile char*>(map(size, in))](
                             std::size_t at, std::size_t count) {
        for (std::size_t i = 0; i < count; i += 4096) (void)memory[at + i];
      });
    };
  }
  return [=] {
    const std::jthread reader([&, scratch = used_memory(piece)] {
      for (std::size_t at = 0; at < size; at += piece) read(scratch, at, piece);
    });
    write_file(words.at(3), size / std::stoull(words.at(4)), false);
  };
}

}  // namespace

int main(int argc, char** argv) try {
  const auto job = prepare({argv, argv + argc});
  const auto start = std::chrono::steady_clock::now();
  job();
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
