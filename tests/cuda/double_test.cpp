// What only the driver's double can show: the buffers, the calls made, and failures.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "cuda/gpu.h"

namespace tenfold::test {
namespace {

class CudaDouble : public Cuda {
 protected:
  static constexpr std::size_t megabyte = 1 << 20;
  static constexpr std::size_t always = ~std::size_t{0};

  void SetUp() override {
    if (!uses_double()) GTEST_SKIP() << "ctest runs this with the double";
    Cuda::SetUp();
  }

  static void fail_calls(const char* function, std::size_t skip, std::size_t times,
                         unsigned result = 700) {
    call_driver<void>("double_fail", function, skip, times, result);
  }

  /// Zeros, which take little memory.
  static Tensor zeros(std::size_t megabytes) {
    return Tensor::from_array(DType::uint8, {megabytes, megabyte},
                              buffer_of(std::string(megabyte, '\0')), {{0, 1}});
  }

  void read(const Tensor& tensor, const Execution& execution = {}) {
    Gpu user;
    cuda::read_into(tensor, user.allocate(tensor.nbytes()), user.stream(), execution);
  }

  void expect_quiet_and_usable() {
    EXPECT_EQ(count("copies under way"), 0);
    EXPECT_EQ(count("events") * 2 * megabyte, count("pinned"));
    const auto memory = gpu().allocate(3);
    cuda::read_into(tensor_of("abc"), memory);
    EXPECT_EQ(bytes_of(tensor_on(memory, nullptr)), "abc");
  }
};

TEST_F(CudaDouble, PinnedMemoryIsBoundedAndKeptForTheNextCall) {
  const auto memory = gpu().allocate(100 * megabyte);
  cuda::read_into(zeros(100), memory, nullptr, {.threads = 40});
  EXPECT_EQ(count("most pinned"), 64 * megabyte);
  bytes_of(tensor_on(memory, nullptr), {.threads = 40});
  cuda::read_into(zeros(100), memory, nullptr, {.threads = 1});
  EXPECT_EQ(count("cuMemHostAlloc"), 32);
}

TEST_F(CudaDouble, CallsAtOnceGiveBackWhatIsMoreThanOneNeeds) {
  // The second runs while the first holds all its buffers.
  bool has_run = false;
  read(zeros(70), {.threads = 1, .progress = [&](std::uint64_t done, std::uint64_t) {
                     if (done > 64 * megabyte && !std::exchange(has_run, true)) read(zeros(9));
                   }});
  EXPECT_GT(count("most pinned"), 64 * megabyte);
  EXPECT_EQ(count("pinned"), 64 * megabyte);
  expect_quiet_and_usable();
}

TEST_F(CudaDouble, AStreamOfAGreenContextIsUsed) {
  int green_context = 0;
  cuda::Stream stream = nullptr;
  gpu().call("cuGreenCtxStreamCreate", &stream, &green_context, 1U, 0);
  const auto memory = gpu().allocate(3);
  cuda::read_into(tensor_of("abc"), memory, stream);
  EXPECT_EQ(gpu().get(memory), "abc");
}

TEST_F(CudaDouble, PinnedHostMemoryDoesNotPassForTheDevices) {
  std::byte* pinned = nullptr;
  gpu().call("cuMemHostAlloc", &pinned, std::size_t{3}, 0U);
  EXPECT_THAT([&] { cuda::read_into(tensor_of("abc"), {pinned, 3}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("not in the memory of a device")));
  gpu().call("cuMemFreeHost", pinned);
}

TEST_F(CudaDouble, ReadsGoOnWhileCopiesAreUnderWay) {
  std::size_t most = 0;
  read(zeros(24), {.threads = 1, .progress = [&](std::uint64_t, std::uint64_t) {
                     most = std::max(most, count("copies under way"));
                   }});
  EXPECT_EQ(most, 12);
}

TEST_F(CudaDouble, AnUploaderCopiesLaterTensorsWhileTheCallerWorks) {
  Archive archive;
  for (unsigned i = 0; i < 12; ++i)
    archive.add(std::to_string(i), tensor_of(random_bytes(2 * megabyte, i)));
  std::vector<std::span<std::byte>> places;
  const auto place = [&](const Archive::Entry& entry, auto /*tied_to*/) {
    return places.emplace_back(gpu().allocate(entry.tensor.nbytes()));
  };
  {
    cuda::Uploader uploader(archive, place, gpu().stream(), {}, 10 * megabyte);
    EXPECT_EQ(uploader.next(), 0);
    EXPECT_EQ(places.size(), 6);
    while (count("cuMemcpyHtoDAsync_v2") < 6) std::this_thread::yield();
    for (unsigned i = 1; i < 8; ++i) {
      EXPECT_EQ(uploader.next(), i);
      EXPECT_TRUE(gpu().get(places[i]) == random_bytes(2 * megabyte, i));
    }
  }
  expect_quiet_and_usable();
}

TEST_F(CudaDouble, TheRingStaysSmallIfTheDeviceKeepsUp) {
  call_driver<void>("double_set_lag", std::size_t{1});
  const std::string bytes = random_bytes(30 * megabyte);
  const auto memory = gpu().allocate(bytes.size());
  cuda::read_into(tensor_of(bytes), memory, nullptr, {.threads = 1});
  EXPECT_TRUE(gpu().get(memory) == bytes);
  EXPECT_EQ(count("cuMemHostAlloc"), 2);
}

TEST_F(CudaDouble, SmallTensorsShareABufferAndAWait) {
  Archive archive;
  for (unsigned i = 0; i < 500; ++i) archive.add(std::to_string(i), tensor_of(random_bytes(i, i)));
  const auto places = gpu().load(archive);
  for (unsigned i = 0; i < 500; ++i) EXPECT_EQ(gpu().get(places[i]), random_bytes(i, i));
  EXPECT_EQ(count("cuMemHostAlloc"), 1);
  EXPECT_EQ(count("cuEventSynchronize"), 1);
}

TEST_F(CudaDouble, AColumnTakesOneCopy) {
  const Buffer matrix(gpu().put(bytes_of(ramp({500, 2000}))), nullptr);
  EXPECT_EQ(cuda::make_tensor(DType::float32, {500}, matrix, {8000}).to_vector<float>()[499],
            499 * 2000);
  EXPECT_EQ(count("cuMemcpy2DAsync_v2") + count("cuMemcpyDtoHAsync_v2"), 1);
}

TEST_F(CudaDouble, AFailedCallIsAnErrorThatLeavesNothingUnderWay) {
  const std::vector<std::pair<const char*, std::size_t>> failures{
      {"cuMemHostAlloc", 2},        {"cuEventCreate", 0},
      {"cuMemcpyHtoDAsync_v2", 9},  {"cuEventRecord", 1},
      {"cuEventQuery", 0},          {"cuEventSynchronize", 0},
      {"cuStreamIsCapturing", 0},   {"cuStreamGetCtx_v2", 0},
      {"cuPointerGetAttribute", 0}, {"cuDevicePrimaryCtxRetain", 0},
      {"cuCtxPushCurrent_v2", 1}};
  const auto memory = gpu().allocate(24 * megabyte);
  for (const auto& [function, skip] : failures) {
    SCOPED_TRACE(function);
    fail_calls(function, skip, 1);
    EXPECT_FAILS(io, "an illegal address (error 700)",
                 cuda::read_into(zeros(24), memory, nullptr, {.threads = 3}));
    expect_quiet_and_usable();
  }
}

TEST_F(CudaDouble, AFailedCopyFromTheDeviceLeavesNoFile) {
  const Folder folder;
  const Archive archive = archive_of({{"w", tensor_on(gpu().allocate(9 * megabyte), nullptr)}});
  for (const char* function : {"cuMemcpyDtoHAsync_v2", "cuEventRecord", "cuEventSynchronize"}) {
    fail_calls(function, 4, 1);
    EXPECT_FAILS(io, "\"w\": CUDA could not",
                 save(archive, folder / "m.safetensors", {.execution = {.threads = 3}}));
    EXPECT_THAT(folder.list(), IsEmpty());
    expect_quiet_and_usable();
  }
}

TEST_F(CudaDouble, BuffersThatADeviceMayStillReadAreNeverUsedAgain) {
  const auto first = gpu().allocate(3);
  fail_calls("cuEventSynchronize", 0, 1);
  fail_calls("cuStreamSynchronize", 0, 1);
  EXPECT_FAILS(io, "finish a copy", cuda::read_into(tensor_of("abc"), first));
  cuda::read_into(tensor_of("xyz"), gpu().allocate(3));
  EXPECT_EQ(gpu().get(first), "abc");
  EXPECT_EQ(count("cuMemFreeHost"), 0);
}

TEST_F(CudaDouble, ThreadsThatWaitForABufferAreWokenByAFailure) {
  fail_calls("cuMemcpyHtoDAsync_v2", 30, always);
  EXPECT_FAILS(io, "copy to the device", read(zeros(160), {.threads = 40}));
  EXPECT_EQ(count("copies under way"), 0);
}

TEST_F(CudaDouble, CancellingOrABadValueWaitsForTheCopiesUnderWay) {
  EXPECT_FAILS(
      cancelled, "",
      read(zeros(40), {.threads = 1, .cancelled = [] { return count("copies under way") > 8; }}));
  EXPECT_LT(count("cuMemcpyHtoDAsync_v2"), 12);
  expect_quiet_and_usable();
  std::vector<float> values(3 * megabyte);
  values.back() = 1e10;
  EXPECT_FAILS(cast, "element 3145727",
               read(Tensor::from_vector(values, {values.size()}).astype(DType::float16)));
  expect_quiet_and_usable();
}

TEST_F(CudaDouble, BuffersThatAResetFreedAreNotUsed) {
  read(tensor_of("abc"));
  call_driver<void>("double_reset");
  read(tensor_of("abc"));
  EXPECT_EQ(count("cuMemHostAlloc"), 1);
}

TEST_F(CudaDouble, TheDeviceIsFoundFromTheMemory) {
  Gpu other(1);
  const auto near = gpu().allocate(3);
  const auto far = other.allocate(3);
  cuda::read_into(tensor_of("abc"), near);
  cuda::read_into(tensor_on(near, nullptr), far, other.stream());
  EXPECT_EQ(other.get(far), "abc");
  EXPECT_FAILS(invalid_argument, "the memory is on device 1, but the stream",
               cuda::read_into(tensor_of("abc"), far, gpu().stream()));
  EXPECT_FAILS(invalid_argument, "\"b\": its place is on device 1",
               cuda::load(archive_of({{"a", tensor_of("abc")}, {"b", tensor_of("def")}}),
                          [&](const auto& entry, auto) { return entry.name == "a" ? near : far; }));
}

TEST_F(CudaDouble, AStreamThatIsCapturingIsRefused) {
  gpu().call("cuStreamBeginCapture_v2", gpu().stream(), 0U);
  EXPECT_FAILS(invalid_argument, "capturing a graph", gpu().load(archive_of({{"w", ramp({2})}})));
}

TEST_F(CudaDouble, AnotherStreamsCaptureIsLeftAlone) {
  Gpu other;
  other.call("cuStreamBeginCapture_v2", other.stream(), 0U);
  expect_quiet_and_usable();
  unsigned mode = 0;
  gpu().call("cuThreadExchangeStreamCaptureMode", &mode);
  EXPECT_EQ(mode, 0);
}

TEST_F(CudaDouble, AForkedChildGetsAnErrorAndLeavesTheDriverAlone) {
  const auto memory = gpu().put("abc");
  std::optional tensor = tensor_on(memory, nullptr);
  const pid_t child = ::fork();
  if (child == 0) {
    const std::size_t before = count("cuCtxPushCurrent_v2") + count("retained");
    const bool is_refused =
        fails(ErrorKind::unsupported, "forked", [&] { bytes_of(*tensor); }) &&
        fails(ErrorKind::unsupported, "forked", [&] { cuda::read_into(tensor_of("xyz"), memory); });
    tensor.reset();
    ::_exit(is_refused && count("cuCtxPushCurrent_v2") + count("retained") == before ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(bytes_of(*tensor), "abc");
}

TEST_F(CudaDouble, ADriverWithoutADeviceIsAnErrorThatSaysSo) {
  // The library starts the driver once, so this takes a new process.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto attempt = [&] {
    fail_calls("cuInit", 0, 1, 100);
    ::_exit(fails(ErrorKind::unsupported, "did not start: no device (error 100); check nvidia-smi",
                  [&] { read(tensor_of("abc")); })
                ? 0
                : 1);
  };
  EXPECT_EXIT(attempt(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tenfold::test
