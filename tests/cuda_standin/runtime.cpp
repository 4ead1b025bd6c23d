// Devices, memory, streams and graphs.
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>

#include <array>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

struct StandInGraph {
  std::vector<std::function<void()>> work;
};

struct StandInStream {
  std::vector<std::function<void()>> pending;
  StandInGraph* capture = nullptr;
  bool asked = false;  // the first query of a busy stream says that it is not ready
};

namespace {

constexpr std::size_t device_bytes = std::size_t(4) << 30U;
constexpr unsigned max_threads = 1024;
constexpr std::size_t max_shared_bytes = std::size_t(48) * 1024;

std::recursive_mutex one_caller;  // the real runtime takes calls from any thread
thread_local int present_device = 0;
int captures = 0;
std::vector<StandInStream*> streams;
std::map<const char*, std::size_t> allocations;

// Device memory is open only while queued work runs.
void drain(StandInStream& stream) {
  if (stream.pending.empty()) {
    return;
  }
  for (const auto& [start, bytes] : allocations) {
    ASAN_UNPOISON_MEMORY_REGION(start, bytes);
  }
  for (const auto& work : std::exchange(stream.pending, {})) {
    work();
  }
  for (const auto& [start, bytes] : allocations) {
    ASAN_POISON_MEMORY_REGION(start, bytes);
  }
}

}  // namespace

void standin::enqueue(cudaStream_t stream, std::function<void()> work) {
  const std::scoped_lock lock(one_caller);
  (stream->capture != nullptr ? stream->capture->work : stream->pending).push_back(std::move(work));
}

bool standin::is_device_memory(const void* start, std::size_t bytes) {
  const std::scoped_lock lock(one_caller);
  const auto* const first = static_cast<const char*>(start);
  auto found = allocations.upper_bound(first);
  return found != allocations.begin() && (--found, first + bytes <= found->first + found->second);
}

cudaError_t standin::launch(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  if (config.gridDim.x == 0 || config.blockDim.x == 0 || config.blockDim.x > max_threads ||
      config.dynamicSmemBytes > max_shared_bytes) {
    return cudaErrorInvalidConfiguration;
  }
  enqueue(config.stream, [config, thread = std::move(thread)] { run_grid(config, thread); });
  return cudaSuccess;
}

const char* cudaGetErrorString(cudaError_t status) {
  constexpr std::array names{"no error",
                             "invalid argument",
                             "invalid configuration argument",
                             "invalid device ordinal",
                             "no CUDA-capable device is detected",
                             "device not ready",
                             "operation not permitted when stream is capturing"};
  return names.at(status);
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = 1000;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  const char* const text = std::getenv("NEP_STANDIN_GPUS");
  *count = text != nullptr ? std::stoi(text) : 2;
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaSetDevice(int device) {
  int count = 0;
  cudaGetDeviceCount(&count);
  present_device = device;
  return device < count ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDevice(int* device) {
  *device = present_device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {"stand-in, not a GPU", {{char(device)}}};
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int /*device*/) {
  *value = 1;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = *total = device_bytes;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  const std::scoped_lock lock(one_caller);
  if (captures > 0) {
    return cudaErrorStreamCaptureUnsupported;
  }
  if (posix_memalign(memory, 256, bytes) != 0) {
    return cudaErrorInvalidValue;
  }
  std::memset(*memory, 0xFF, bytes);
  ASAN_POISON_MEMORY_REGION(*memory, bytes);
  allocations[static_cast<const char*>(*memory)] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  const std::scoped_lock lock(one_caller);
  for (StandInStream* stream : streams) {  // as the real call waits for the device
    drain(*stream);
  }
  if (allocations.erase(static_cast<const char*>(memory)) == 0) {
    return cudaErrorInvalidValue;
  }
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream) {
  if (!standin::is_device_memory(memory, bytes)) {
    return cudaErrorInvalidValue;
  }
  standin::enqueue(stream, [=] { std::memset(memory, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind == cudaMemcpyDeviceToHost) {
    return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
  }
  if (!standin::is_device_memory(to, bytes) || standin::is_device_memory(from, 1)) {
    return cudaErrorInvalidValue;
  }
  standin::enqueue(stream, [to, staged = std::string(static_cast<const char*>(from), bytes)] {
    staged.copy(static_cast<char*>(to), staged.size());
  });
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                              std::size_t from_pitch, std::size_t width, std::size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream) {
  if (kind != cudaMemcpyDeviceToHost || standin::is_device_memory(to, 1) ||
      !standin::is_device_memory(from, (height - 1) * from_pitch + width)) {
    return cudaErrorInvalidValue;
  }
  standin::enqueue(stream, [=] {
    for (std::size_t row = 0; row < height; ++row) {
      std::memcpy(static_cast<char*>(to) + row * to_pitch,
                  static_cast<const char*>(from) + row * from_pitch, width);
    }
  });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const std::scoped_lock lock(one_caller);
  *stream = streams.emplace_back(new StandInStream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::scoped_lock lock(one_caller);
  drain(*stream);
  std::erase(streams, stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::scoped_lock lock(one_caller);
  if (stream->capture != nullptr) {
    return cudaErrorStreamCaptureUnsupported;
  }
  drain(*stream);
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const std::scoped_lock lock(one_caller);
  stream->asked = !stream->asked && !stream->pending.empty();
  return stream->asked ? cudaErrorNotReady : cudaStreamSynchronize(stream);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  stream->capture = new StandInGraph;
  ++captures;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = std::exchange(stream->capture, nullptr);
  --captures;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = new StandInGraph(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  for (const auto& work : executable->work) {
    standin::enqueue(stream, work);
  }
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return cudaGraphDestroy(executable);
}
