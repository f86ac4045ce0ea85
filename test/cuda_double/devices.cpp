// Two GPUs, of compute capability 9.0 and 8.0: contexts, memory, streams and events.
#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <map>

#include "double.h"

struct CUctx_st {
  int device;
  // Work counts as running from when it is enqueued until the context is synchronized.
  std::atomic<bool> busy = false;
  size_t allocated = 0;
};

struct CUstream_st {
  CUcontext context;
  int number;
  // Events up to this time are done.
  std::atomic<int> finished_at = 0;
};

struct CUevent_st {
  CUcontext context;
  CUstream stream = nullptr;
  int recorded_at = 0;
  std::atomic<bool> asked = false;

  bool done() const { return asked || recorded_at <= stream->finished_at; }
};

namespace {

constexpr size_t kTotalMemory = size_t{1} << 30;

struct Allocation {
  CUcontext context;
  size_t bytes;
  char* backing;
};

bool initialized = false;
CUctx_st contexts[2] = {{0}, {1}};
thread_local CUcontext current = nullptr;
auto& allocations = *new std::map<CUdeviceptr, Allocation>;

CUcontext context() {
  REQUIRE(current != nullptr);
  return current;
}

char* map(size_t bytes, int protection) {
  return static_cast<char*>(mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

CUresult give(auto* place, auto value) {
  *place = value;
  return CUDA_SUCCESS;
}

}  // namespace

int current_device() {
  return context()->device;
}

int enqueue_on(CUstream stream) {
  REQUIRE(stream && stream->context == context());
  context()->busy = true;
  return stream->number;
}

bool idle() {
  return !context()->busy;
}

char* memory_at(const void* address, size_t bytes) {
  const auto start = reinterpret_cast<CUdeviceptr>(address);
  const auto after = allocations.upper_bound(start);
  REQUIRE(after != allocations.begin());
  const auto& [base, allocation] = *std::prev(after);
  REQUIRE(allocation.context == context() && start + bytes <= base + allocation.bytes);
  return allocation.backing + (start - base);
}

CUresult cuInit(unsigned) {
  initialized = true;
  return CUresult(setting("DOUBLE_INIT_STATUS", CUDA_SUCCESS));
}

CUresult cuDriverGetVersion(int* version) {
  return give(version, setting("DOUBLE_DRIVER_VERSION", 13000));
}

CUresult cuGetErrorName(CUresult status, const char** name) {
  if (status == CUDA_ERROR_NO_DEVICE) return give(name, "CUDA_ERROR_NO_DEVICE");
  if (status == CUDA_ERROR_ILLEGAL_ADDRESS) return give(name, "CUDA_ERROR_ILLEGAL_ADDRESS");
  *name = nullptr;
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult status, const char** text) {
  return cuGetErrorName(status, text);
}

CUresult cuDeviceGetCount(int* count) {
  REQUIRE(initialized);
  return give(count, 2);
}

CUresult cuDeviceGet(CUdevice* device, int index) {
  return give(device, index);
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  snprintf(name, size, "Test double %d (not a GPU)", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const int capability = device == 0 ? setting("DOUBLE_CAPABILITY", 90) : 80;
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, setting("DOUBLE_MAX_GRID", INT32_MAX)},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device == 0 ? 132 : 108},
  };
  return give(value, values.at(attribute));
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  return give(bytes, kTotalMemory);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* retained, CUdevice device) {
  FAIL_IF_ASKED("cuDevicePrimaryCtxRetain");
  Entry("retain")("device", device);
  return give(retained, &contexts[device]);
}

CUresult cuCtxGetCurrent(CUcontext* place) {
  return give(place, current);
}

CUresult cuCtxSetCurrent(CUcontext value) {
  return give(&current, value);
}

CUresult cuCtxSynchronize() {
  return give(&context()->busy, false);
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  FAIL_IF_ASKED("cuMemGetInfo");
  *total = kTotalMemory;
  return give(free, kTotalMemory / 4 * 3 - context()->allocated);
}

// As on a GPU, the host cannot read the addresses that it gets.
CUresult cuMemAlloc(CUdeviceptr* start, size_t bytes) {
  FAIL_IF_ASKED("cuMemAlloc");
  REQUIRE(bytes > 0);
  // The context itself takes some.
  if (context()->allocated + bytes > kTotalMemory / 4 * 3) return CUDA_ERROR_OUT_OF_MEMORY;
  context()->allocated += bytes;
  *start = reinterpret_cast<CUdeviceptr>(map(bytes, PROT_NONE));
  allocations[*start] = {context(), bytes, map(bytes, PROT_READ | PROT_WRITE)};
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr start) {
  const Allocation allocation = allocations.at(start);
  REQUIRE(allocation.context == context() && idle());
  Entry("free")("bytes", allocation.bytes);
  context()->allocated -= allocation.bytes;
  munmap(reinterpret_cast<void*>(start), allocation.bytes);
  munmap(allocation.backing, allocation.bytes);
  allocations.erase(start);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** start, size_t bytes, unsigned flags) {
  FAIL_IF_ASKED("cuMemHostAlloc");
  Entry("pin")("device", current_device())("portable", flags == CU_MEMHOSTALLOC_PORTABLE);
  return give(start, malloc(bytes));
}

CUresult cuMemFreeHost(void* start) {
  REQUIRE(idle());
  free(start);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  FAIL_IF_ASKED("cuMemcpyHtoDAsync");
  Entry("write")("stream", enqueue_on(stream));
  memcpy(memory_at(reinterpret_cast<void*>(to), bytes), from, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  FAIL_IF_ASKED("cuMemcpyDtoHAsync");
  Entry("read")("stream", enqueue_on(stream));
  memcpy(to, memory_at(reinterpret_cast<void*>(from), bytes), bytes);
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  FAIL_IF_ASKED("cuStreamCreate");
  static int streams = 0;
  REQUIRE(flags == CU_STREAM_NON_BLOCKING);
  return give(stream, new CUstream_st{context(), streams++});
}

CUresult cuStreamDestroy(CUstream stream) {
  delete stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  FAIL_IF_ASKED("cuStreamWaitEvent");
  REQUIRE(event->recorded_at && flags == CU_EVENT_WAIT_DEFAULT);
  Entry("wait")("stream", enqueue_on(stream))("event_device", event->context->device);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  FAIL_IF_ASKED("cuEventCreate");
  REQUIRE(!(flags & CU_EVENT_DISABLE_TIMING));
  return give(event, new CUevent_st{context()});
}

CUresult cuEventDestroy(CUevent event) {
  REQUIRE(event->context == context());
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  FAIL_IF_ASKED("cuEventRecord");
  static int clock = 0;
  REQUIRE(event->context == context());
  enqueue_on(stream);
  event->stream = stream;
  return give(&event->recorded_at, ++clock);
}

// An event that nobody has waited for is done the second time that it is asked.
CUresult cuEventQuery(CUevent event) {
  FAIL_IF_ASKED("cuEventQuery");
  REQUIRE(event->context == context());
  const bool done = event->done();
  event->asked = true;
  return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  FAIL_IF_ASKED("cuEventSynchronize");
  REQUIRE(event->context == context());
  event->stream->finished_at = std::max<int>(event->stream->finished_at, event->recorded_at);
  return CUDA_SUCCESS;
}

// Each recorded event takes a millisecond.
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  FAIL_IF_ASKED("cuEventElapsedTime");
  REQUIRE(start->context == end->context && start->done() && end->done());
  return give(milliseconds, end->recorded_at - start->recorded_at);
}
