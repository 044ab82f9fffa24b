/// The part of CUDA's driver API that Tenfold calls, declared here so that no toolkit is needed.
#pragma once

#include <tenfold/cuda.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

struct CUctx_st;
struct CUevent_st;

namespace tenfold::cuda {

using Context = CUctx_st*;
using Event = CUevent_st*;
using Address = unsigned long long;

/// The values of `CUresult` that are told apart here. The driver may return others.
enum class Result : unsigned {
  success = 0,
  invalid_value = 1,
  not_initialized = 3,
  not_ready = 600,
};

enum class PointerAttribute : unsigned { memory_type = 2, buffer_id = 7, device_ordinal = 9 };
enum class DeviceAttribute : unsigned { max_pitch = 11 };
enum class MemoryType : unsigned { host = 1, device = 2 };
enum class CaptureStatus : unsigned { none = 0 };
enum class CaptureMode : unsigned { relaxed = 2 };

constexpr unsigned event_blocking_sync = 1;
constexpr unsigned event_disable_timing = 2;
constexpr std::uintptr_t stream_per_thread = 2;

/// `CUDA_MEMCPY2D`.
struct Copy2D {
  struct Side {
    std::size_t x = 0;
    std::size_t y = 0;
    MemoryType type;
    void* host = nullptr;
    Address device = 0;
    void* array = nullptr;
    std::size_t pitch;
  };

  Side from;
  Side to;
  std::size_t width;
  std::size_t height;
};

/// The driver's functions, found in libcuda at run time. `find_functions` has their CUDA names.
struct Driver {
  Result (*init)(unsigned flags);
  Result (*get_error_string)(Result error, const char** text);
  Result (*pointer_get_attribute)(void* value, PointerAttribute attribute, Address address);
  Result (*device_get)(int* device, int ordinal);
  Result (*device_get_attribute)(int* value, DeviceAttribute attribute, int device);
  Result (*primary_ctx_retain)(Context* context, int device);
  Result (*primary_ctx_release)(int device);
  Result (*ctx_push_current)(Context context);
  Result (*ctx_pop_current)(Context* context);
  Result (*thread_exchange_capture_mode)(CaptureMode* mode);
  Result (*stream_get_ctx)(Stream stream, Context* context);
  /// Null in drivers from before green contexts.
  Result (*stream_get_ctx_v2)(Stream stream, Context* context, void** green_context);
  Result (*stream_is_capturing)(Stream stream, CaptureStatus* status);
  Result (*stream_synchronize)(Stream stream);
  Result (*mem_host_alloc)(void** memory, std::size_t size, unsigned flags);
  Result (*mem_free_host)(void* memory);
  Result (*memcpy_htod_async)(Address to, const void* from, std::size_t size, Stream stream);
  Result (*memcpy_dtoh_async)(void* to, Address from, std::size_t size, Stream stream);
  Result (*memcpy_2d_async)(const Copy2D* copy, Stream stream);
  Result (*event_create)(Event* event, unsigned flags);
  Result (*event_record)(Event event, Stream stream);
  Result (*event_query)(Event event);
  Result (*event_synchronize)(Event event);
  Result (*event_destroy)(Event event);
};

/// Loads and starts the driver at the first call. Throws if there is no driver or no device, or if
/// this process was forked after the driver started.
const Driver& driver();

/// Whether the driver was started by a parent of this process, which makes it unusable here.
bool is_forked();

/// Throws unless the call succeeded. `action` follows "CUDA could not".
void check(Result result, std::string_view action);

inline Address address_of(const void* memory) { return reinterpret_cast<std::uintptr_t>(memory); }

}  // namespace tenfold::cuda
