#include "load/cuda/driver.h"

#include <atomic>
#include <string>

#include "core/fail.h"
#include "os/process.h"

namespace tenfold::cuda {
namespace {

std::atomic<bool> forked = false;

[[noreturn]] void fail_forked() {
  fail(ErrorKind::unsupported,
       "CUDA does not work in a process that was forked after it was started; start the process "
       "afresh, as with the \"spawn\" method of multiprocessing");
}

std::string describe(const Driver& api, Result result) {
  const char* text = nullptr;
  api.get_error_string(result, &text);
  return fmt::format("{} (error {})", text != nullptr ? text : "an unknown fault",
                     static_cast<unsigned>(result));
}

/// The names are those that cuda.h's macros stand for. Those that are needed have been there since
/// CUDA 11.0.
Driver find_functions(const os::Library& library) {
  const auto find = [&](auto& function, const char* name) {
    if (!library.find(function, name)) {
      fail(ErrorKind::unsupported, "the CUDA driver lacks {}; install one for CUDA 11 or later",
           name);
    }
  };
  Driver api{};
  find(api.init, "cuInit");
  find(api.get_error_string, "cuGetErrorString");
  find(api.pointer_get_attribute, "cuPointerGetAttribute");
  find(api.device_get, "cuDeviceGet");
  find(api.device_get_attribute, "cuDeviceGetAttribute");
  find(api.primary_ctx_retain, "cuDevicePrimaryCtxRetain");
  find(api.primary_ctx_release, "cuDevicePrimaryCtxRelease_v2");
  find(api.ctx_push_current, "cuCtxPushCurrent_v2");
  find(api.ctx_pop_current, "cuCtxPopCurrent_v2");
  find(api.thread_exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  find(api.stream_get_ctx, "cuStreamGetCtx");
  find(api.stream_is_capturing, "cuStreamIsCapturing");
  find(api.stream_synchronize, "cuStreamSynchronize");
  find(api.mem_host_alloc, "cuMemHostAlloc");
  find(api.mem_free_host, "cuMemFreeHost");
  find(api.memcpy_htod_async, "cuMemcpyHtoDAsync_v2");
  find(api.memcpy_dtoh_async, "cuMemcpyDtoHAsync_v2");
  find(api.memcpy_2d_async, "cuMemcpy2DAsync_v2");
  find(api.event_create, "cuEventCreate");
  find(api.event_record, "cuEventRecord");
  find(api.event_query, "cuEventQuery");
  find(api.event_synchronize, "cuEventSynchronize");
  find(api.event_destroy, "cuEventDestroy_v2");
  library.find(api.stream_get_ctx_v2, "cuStreamGetCtx_v2");
  return api;
}

Driver start() {
  const os::Library library("libcuda.so.1");
  if (!library.failure().empty()) {
    fail(ErrorKind::unsupported,
         "there is no CUDA driver ({}); install NVIDIA's driver, or use the CPU",
         library.failure());
  }
  const Driver api = find_functions(library);
  const Result result = api.init(0);
  // This is the answer in a child whose parent started the driver through another library.
  if (result == Result::not_initialized) fail_forked();
  if (result != Result::success) {
    fail(ErrorKind::unsupported,
         "the CUDA driver did not start: {}; check nvidia-smi and CUDA_VISIBLE_DEVICES",
         describe(api, result));
  }
  os::call_after_fork([] { forked = true; });
  return api;
}

}  // namespace

const Driver& driver() {
  if (forked) fail_forked();
  static const Driver api = start();
  return api;
}

bool is_forked() { return forked; }

void check(Result result, std::string_view action) {
  if (result != Result::success)
    fail(ErrorKind::io, "CUDA could not {}: {}", action, describe(driver(), result));
}

}  // namespace tenfold::cuda
