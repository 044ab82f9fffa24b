// A stand-in for libcuda.so.1 with two devices. It runs a stream's work as late as CUDA may, which
// is when it is waited for, and notes each call that CUDA's manual does not allow.
// The functions named double_* are for tests to steer and question it.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace {

enum Result : unsigned {
  success = 0,
  invalid_value = 1,
  not_initialized = 3,
  invalid_device = 101,
  invalid_context = 201,
  invalid_handle = 400,
  not_ready = 600,
};

using Address = unsigned long long;

constexpr std::size_t max_pitch = 1 << 20;

struct Context {
  int retained = 0;
};

struct Stream {
  Context* context = nullptr;
  bool is_capturing = false;
  /// The green context that it was made in, whose primary context is `context`.
  Context* green_context = nullptr;
  std::deque<std::function<void()>> work{};
  std::size_t done = 0;

  std::size_t end() const { return done + work.size(); }
  void run_until(std::size_t position) {
    for (; done < position; ++done) {
      work.front()();
      work.pop_front();
    }
  }
};

struct Event {
  Context* context = nullptr;
  Stream* stream = nullptr;
  std::size_t position = 0;
};

struct Allocation {
  std::size_t size;
  int device;
  bool is_pinned;
  /// Device memory has addresses that the host cannot touch, and its bytes are here.
  std::byte* bytes;
  unsigned long long id;
  int copies_under_way = 0;
};

struct Failure {
  std::size_t first_call;
  std::size_t count;
  Result result;
};

/// CUDA_MEMCPY2D.
struct Copy2D {
  struct {
    std::size_t x, y;
    unsigned type;
    void* host;
    Address device;
    void* array;
    std::size_t pitch;
  } from, to;
  std::size_t width, height;
};

/// What a reset of the devices forgets.
struct State {
  std::map<Address, Allocation> allocations;
  std::map<Event*, std::unique_ptr<Event>> events;
  std::map<std::string, std::size_t> counts;
  std::map<std::string, Failure> failures;
  std::string misuse;
  std::size_t lag = std::numeric_limits<std::size_t>::max();
};

std::mutex mutex;
bool is_initialized = false;
unsigned long long last_id = 0;
std::array<Context, 2> contexts;
thread_local std::vector<Context*> current;
thread_local unsigned capture_mode = 0;

State& state() {
  static State instance;
  return instance;
}

std::deque<Stream>& streams() {
  static std::deque<Stream> instance{{contexts.data()}, {&contexts[1]}};
  return instance;
}

Address address_of(const void* memory) { return reinterpret_cast<std::uintptr_t>(memory); }
int current_device() { return static_cast<int>(current.back() - contexts.data()); }

Result misuse(Result result, const std::string& what) {
  state().misuse += what + '\n';
  return result;
}

enum class Needs : std::uint8_t { nothing, driver, context };

/// What every function of the driver does first.
Result enter(const std::string& name, Needs needs, const std::function<Result()>& body) {
  const std::scoped_lock lock(mutex);
  const std::size_t number = state().counts[name]++;
  if (needs != Needs::nothing && !is_initialized)
    return misuse(not_initialized, name + " came before cuInit");
  if (needs == Needs::context && (current.empty() || current.back()->retained == 0))
    return misuse(invalid_context, name + " had no context");
  const bool may_wait =
      name.ends_with("Synchronize") || name == "cuEventQuery" || name == "cuMemHostAlloc";
  if (may_wait && capture_mode != 2 && std::ranges::any_of(streams(), &Stream::is_capturing))
    return misuse(invalid_value, name + " spoiled the capture of a graph");
  const auto failure = state().failures.find(name);
  if (failure != state().failures.end() && number >= failure->second.first_call &&
      number - failure->second.first_call < failure->second.count)
    return failure->second.result;
  return body();
}

Stream& resolve(Stream* handle) {
  const auto device = static_cast<std::size_t>(current_device());
  if (address_of(handle) > 2) return *handle;
  if (address_of(handle) < 2) return streams()[device];
  thread_local std::array<Stream*, 2> per_thread{};
  if (per_thread[device] == nullptr) per_thread[device] = &streams().emplace_back(current.back());
  return *per_thread[device];
}

Result enqueue(Stream* handle, std::function<void()> work) {
  Stream& stream = resolve(handle);
  if (stream.context != current.back()) return misuse(invalid_handle, "another context's stream");
  if (stream.is_capturing) return misuse(success, "work was captured, and will never run");
  stream.work.push_back(std::move(work));
  stream.run_until(stream.end() - std::min(state().lag, stream.end()));
  return success;
}

struct Place {
  Allocation* allocation = nullptr;
  std::byte* bytes = nullptr;
};

Place find(Address address, std::size_t size) {
  auto found = state().allocations.upper_bound(address);
  if (found == state().allocations.begin()) return {};
  auto& [start, allocation] = *--found;
  if (address + size > start + allocation.size) return {};
  return {&allocation, allocation.bytes + (address - start)};
}

struct Rows {
  std::size_t width;
  std::size_t height = 1;
  std::size_t host_pitch = 0;
  std::size_t device_pitch = 0;
};

Result copy_later(const void* host, Address device, Rows rows, bool to_device, Stream* stream) {
  const Place near = find(address_of(host), (rows.height - 1) * rows.host_pitch + rows.width);
  const Place far = find(device, (rows.height - 1) * rows.device_pitch + rows.width);
  if (near.allocation == nullptr || !near.allocation->is_pinned)
    return misuse(invalid_value, "a copy's host memory is not pinned");
  if (far.allocation == nullptr || far.allocation->is_pinned)
    return misuse(invalid_value, "a copy reaches outside the device's memory");
  ++near.allocation->copies_under_way;
  ++state().counts["copies under way"];
  return enqueue(stream, [=] {
    for (std::size_t row = 0; row < rows.height; ++row) {
      std::byte* const a = near.bytes + row * rows.host_pitch;
      std::byte* const b = far.bytes + row * rows.device_pitch;
      std::memcpy(to_device ? b : a, to_device ? a : b, rows.width);
    }
    --near.allocation->copies_under_way;
    --state().counts["copies under way"];
  });
}

Result with_event(const char* name, Event* event, const std::function<Result()>& body) {
  return enter(name, Needs::context, [&] {
    return state().events.contains(event) ? body() : misuse(invalid_handle, "a stale event");
  });
}

std::byte* map(std::size_t size, int protection) {
  return static_cast<std::byte*>(
      ::mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

/// Addresses are never given twice, so a use after this is a crash.
void forbid(const Allocation& allocation) {
  ::madvise(allocation.bytes, allocation.size, MADV_DONTNEED);
  ::mprotect(allocation.bytes, allocation.size, PROT_NONE);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

Result cuInit(unsigned flags) {
  return enter(__func__, Needs::nothing, [&] {
    is_initialized = true;
    return flags == 0 ? success : invalid_value;
  });
}

Result cuGetErrorString(Result error, const char** text) {
  static const std::map<unsigned, const char*> texts{
      {2, "out of memory"}, {100, "no device"}, {700, "an illegal address"}};
  *text = texts.contains(error) ? texts.at(error) : nullptr;
  return *text != nullptr ? success : invalid_value;
}

Result cuPointerGetAttribute(void* value, unsigned attribute, Address address) {
  return enter(__func__, Needs::driver, [&] {
    const Allocation* found = find(address, 1).allocation;
    if (found == nullptr) return invalid_value;
    if (attribute == 7) *static_cast<unsigned long long*>(value) = found->id;
    if (attribute == 9) *static_cast<int*>(value) = found->device;
    if (attribute == 2) *static_cast<unsigned*>(value) = found->is_pinned ? 1 : 2;
    return attribute == 2 || attribute == 7 || attribute == 9
               ? success
               : misuse(invalid_value, "an attribute");
  });
}

// A device's handle is not its ordinal, so that a mix-up shows.
Result cuDeviceGet(int* device, int ordinal) {
  return enter(__func__, Needs::driver, [&] {
    *device = ordinal + 10;
    return ordinal == 0 || ordinal == 1 ? success : invalid_device;
  });
}

Result cuDeviceGetAttribute(int* value, unsigned attribute, int device) {
  return enter(__func__, Needs::driver, [&] {
    *value = max_pitch;
    return attribute == 11 && device >= 10 ? success : misuse(invalid_value, "an attribute");
  });
}

Result cuDevicePrimaryCtxRetain(Context** context, int device) {
  return enter(__func__, Needs::driver, [&] {
    *context = &contexts.at(static_cast<std::size_t>(device - 10));
    ++(*context)->retained;
    ++state().counts["retained"];
    return success;
  });
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
  return enter(__func__, Needs::driver, [&] {
    --state().counts["retained"];
    return --contexts.at(static_cast<std::size_t>(device - 10)).retained >= 0
               ? success
               : misuse(invalid_context, "a context was released too often");
  });
}

Result cuCtxPushCurrent_v2(Context* context) {
  return enter(__func__, Needs::driver, [&] {
    current.push_back(context);
    return success;
  });
}

Result cuCtxPopCurrent_v2(Context** context) {
  return enter(__func__, Needs::context, [&] {
    *context = current.back();
    current.pop_back();
    return success;
  });
}

Result cuCtxGetCurrent(Context** context) {
  *context = current.empty() ? nullptr : current.back();
  return success;
}

Result cuStreamCreate(Stream** stream, unsigned /*flags*/) {
  return enter(__func__, Needs::context, [&] {
    *stream = &streams().emplace_back(current.back());
    return success;
  });
}

Result cuStreamDestroy_v2(Stream* /*stream*/) { return success; }

Result cuStreamBeginCapture_v2(Stream* stream, unsigned /*mode*/) {
  return enter(__func__, Needs::context, [&] {
    resolve(stream).is_capturing = true;
    return success;
  });
}

Result cuThreadExchangeStreamCaptureMode(unsigned* mode) {
  std::swap(*mode, capture_mode);
  return success;
}

Result cuStreamIsCapturing(Stream* stream, unsigned* status) {
  return enter(__func__, Needs::context, [&] {
    *status = resolve(stream).is_capturing ? 1 : 0;
    return success;
  });
}

Result cuStreamGetCtx(Stream* stream, Context** context) {
  return enter(__func__, Needs::context, [&] {
    const Stream& found = resolve(stream);
    *context = found.green_context != nullptr ? found.green_context : found.context;
    return success;
  });
}

Result cuStreamGetCtx_v2(Stream* stream, Context** context, Context** green_context) {
  return enter(__func__, Needs::context, [&] {
    *context = resolve(stream).context;
    *green_context = resolve(stream).green_context;
    return success;
  });
}

Result cuGreenCtxStreamCreate(Stream** stream, Context* green_context, unsigned /*flags*/,
                              int /*priority*/) {
  return enter(__func__, Needs::context, [&] {
    *stream = &streams().emplace_back(current.back());
    (*stream)->green_context = green_context;
    return success;
  });
}

Result cuStreamSynchronize(Stream* stream) {
  return enter(__func__, Needs::context, [&] {
    resolve(stream).run_until(resolve(stream).end());
    return success;
  });
}

Result cuMemAlloc_v2(Address* address, std::size_t size) {
  return enter(__func__, Needs::context, [&] {
    *address = address_of(map(size, PROT_NONE));
    state().allocations[*address] = {size, current_device(), false,
                                     map(size, PROT_READ | PROT_WRITE), ++last_id};
    return success;
  });
}

Result cuMemFree_v2(Address address) {
  return enter(__func__, Needs::context, [&] {
    forbid(state().allocations.at(address));
    state().allocations.erase(address);
    return success;
  });
}

Result cuMemHostAlloc(void** memory, std::size_t size, unsigned /*flags*/) {
  return enter(__func__, Needs::context, [&] {
    std::byte* const bytes = map(size, PROT_READ | PROT_WRITE);
    *memory = bytes;
    state().allocations[address_of(bytes)] = {size, current_device(), true, bytes, ++last_id};
    auto& counts = state().counts;
    counts["most pinned"] = std::max(counts["most pinned"], counts["pinned"] += size);
    return success;
  });
}

Result cuMemFreeHost(void* memory) {
  return enter(__func__, Needs::context, [&] {
    const Allocation* found = find(address_of(memory), 1).allocation;
    if (found == nullptr || found->copies_under_way != 0)
      return misuse(invalid_value, "pinned memory was freed twice, or under a copy");
    state().counts["pinned"] -= found->size;
    forbid(*found);
    state().allocations.erase(address_of(memory));
    return success;
  });
}

Result cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t size, Stream* stream) {
  return enter(__func__, Needs::context,
               [&] { return copy_later(from, to, {size}, true, stream); });
}

Result cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t size, Stream* stream) {
  return enter(__func__, Needs::context,
               [&] { return copy_later(to, from, {size}, false, stream); });
}

Result cuMemcpy2DAsync_v2(const Copy2D* copy, Stream* stream) {
  return enter(__func__, Needs::context, [&] {
    const auto& [from, to, width, height] = *copy;
    if (from.type != 2 || to.type != 1 || from.x + from.y + to.x + to.y != 0 ||
        std::min(from.pitch, to.pitch) < width || std::max(from.pitch, to.pitch) > max_pitch)
      return misuse(invalid_value, "a 2D copy's types or pitches");
    return copy_later(to.host, from.device, {width, height, to.pitch, from.pitch}, false, stream);
  });
}

// These two are done at once, and run no other work, so they show what has really arrived.
Result cuMemcpyHtoD_v2(Address to, const void* from, std::size_t size) {
  return enter(__func__, Needs::context, [&] {
    std::memcpy(find(to, size).bytes, from, size);
    return success;
  });
}

Result cuMemcpyDtoH_v2(void* to, Address from, std::size_t size) {
  return enter(__func__, Needs::context, [&] {
    std::memcpy(to, find(from, size).bytes, size);
    return success;
  });
}

Result cuMemsetD8Async(Address to, unsigned char value, std::size_t size, Stream* stream) {
  return enter(__func__, Needs::context, [&] {
    return enqueue(stream, [=, bytes = find(to, size).bytes] { std::memset(bytes, value, size); });
  });
}

Result cuEventCreate(Event** event, unsigned /*flags*/) {
  return enter(__func__, Needs::context, [&] {
    auto made = std::make_unique<Event>(current.back());
    *event = made.get();
    state().events[*event] = std::move(made);
    ++state().counts["events"];
    return success;
  });
}

Result cuEventRecord(Event* event, Stream* handle) {
  return with_event(__func__, event, [&] {
    Stream& stream = resolve(handle);
    if (stream.context != event->context) return misuse(invalid_handle, "another context's event");
    *event = {event->context, &stream, stream.end()};
    return success;
  });
}

Result cuEventQuery(Event* event) {
  return with_event(__func__, event, [&] {
    return event->stream == nullptr || event->stream->done >= event->position ? success : not_ready;
  });
}

Result cuEventSynchronize(Event* event) {
  return with_event(__func__, event, [&] {
    if (event->stream != nullptr) event->stream->run_until(event->position);
    return success;
  });
}

Result cuEventDestroy_v2(Event* event) {
  return with_event(__func__, event, [&] {
    state().events.erase(event);
    --state().counts["events"];
    return success;
  });
}

/// As a reset of both devices, which also clears the counts, the failures and the lag.
void double_reset() {
  const std::scoped_lock lock(mutex);
  for (Stream& stream : streams()) {
    stream.work.clear();
    stream.is_capturing = false;
  }
  for (const auto& [address, allocation] : state().allocations) {
    if (allocation.is_pinned) forbid(allocation);
  }
  const std::size_t retained = state().counts["retained"];
  state() = {};
  state().counts["retained"] = retained;
}

/// Has the host's memory pass for a device's, so that a framework without CUDA can see it.
void double_adopt(std::byte* memory, std::size_t size, int device) {
  const std::scoped_lock lock(mutex);
  state().allocations[address_of(memory)] = {size, device, false, memory, ++last_id};
}

/// After `skip` more calls of a function, makes `count` of them fail.
void double_fail(const char* function, std::size_t skip, std::size_t count, Result result) {
  const std::scoped_lock lock(mutex);
  state().failures[function] = {state().counts[function] + skip, count, result};
}

/// Has a stream run its work unasked once it is this many steps behind.
void double_set_lag(std::size_t lag) {
  const std::scoped_lock lock(mutex);
  state().lag = lag;
}

/// Takes a function's name, "copies under way", "events", "retained", or for bytes "pinned" or
/// "most pinned".
std::size_t double_count(const char* what) {
  const std::scoped_lock lock(mutex);
  return state().counts[what];
}

/// A line for each call that was not allowed.
const char* double_misuse() { return state().misuse.c_str(); }
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
