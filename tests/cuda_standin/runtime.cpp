// Memory, streams, events and graphs.
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

struct StandInGraph {
  std::vector<std::function<void()>> work;
};

struct StandInStream {
  int gpu = standin::present_gpu();
  std::deque<std::function<void()>> pending;
  StandInGraph* capture = nullptr;
  bool asked = false;  // the first query of a busy stream says that it is not ready
};

struct StandInEvent {
  int gpu = standin::present_gpu();
  StandInStream* stream = nullptr;
  std::shared_ptr<bool> reached = std::make_shared<bool>(true);
  bool asked = false;  // as for a stream
};

namespace {

constexpr unsigned max_threads = 1024;
constexpr int usual_shared_bytes = 48 * 1024;

std::recursive_mutex one_caller;  // the real runtime takes calls from any thread
int captures = 0;
cudaError_t sticky_error = cudaSuccess;
std::vector<StandInStream*> streams;
std::map<const char*, std::size_t> allocations;
std::size_t allocated_bytes = 0;
std::map<const void*, int> allowed_shared_bytes;  // by kernel

// Null is the default stream.
StandInStream& stream_of(cudaStream_t stream) {
  static StandInStream* const usual = streams.emplace_back(new StandInStream);
  return stream != nullptr ? *stream : *usual;
}

// Runs queued work until `enough` is true. Device memory is open only for that time.
cudaError_t drain(StandInStream& stream, const bool& enough = false) {
  if (!stream.pending.empty()) {
    for (const auto& [start, bytes] : allocations) {
      ASAN_UNPOISON_MEMORY_REGION(start, bytes);
    }
    for (; !stream.pending.empty() && !enough; stream.pending.pop_front()) {
      if (sticky_error == cudaSuccess) {
        stream.pending.front()();
      }
    }
    for (const auto& [start, bytes] : allocations) {
      ASAN_POISON_MEMORY_REGION(start, bytes);
    }
  }
  return sticky_error;
}

void wait_for_the_device() {
  for (StandInStream* stream : streams) {
    drain(*stream);
  }
}

}  // namespace

cudaError_t standin::enqueue(cudaStream_t stream, std::function<void()> work) {
  const std::scoped_lock lock(one_caller);
  StandInStream& queue = stream_of(stream);
  if (queue.capture != nullptr) {
    queue.capture->work.push_back(std::move(work));
  } else {
    queue.pending.push_back(std::move(work));
  }
  return sticky_error;
}

bool standin::is_device_memory(const void* start, std::size_t bytes) {
  const std::scoped_lock lock(one_caller);
  const auto* const first = static_cast<const char*>(start);
  auto found = allocations.upper_bound(first);
  return found != allocations.begin() && (--found, first + bytes <= found->first + found->second);
}

cudaError_t standin::allow_shared_bytes(const void* kernel, int bytes) {
  const std::scoped_lock lock(one_caller);
  if (bytes > max_shared_bytes) {
    return cudaErrorInvalidValue;
  }
  allowed_shared_bytes[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t standin::launch(const cudaLaunchConfig_t& config, const void* kernel,
                            std::function<void()> thread) {
  const std::scoped_lock lock(one_caller);
  const StandInStream& stream = stream_of(config.stream);
  const int allowed = allowed_shared_bytes.try_emplace(kernel, usual_shared_bytes).first->second;
  if (config.gridDim.x == 0 || config.blockDim.x == 0 || config.blockDim.x > max_threads ||
      config.dynamicSmemBytes > std::size_t(allowed) ||
      (stream.capture != nullptr && has_fault("capture"))) {
    return cudaErrorInvalidConfiguration;
  }
  if (stream.gpu != present_gpu()) {
    return cudaErrorInvalidResourceHandle;
  }
  if (has_fault("no_code")) {
    return cudaErrorNoKernelImageForDevice;
  }
  return enqueue(config.stream, [config, thread = std::move(thread)] { run_grid(config, thread); });
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const std::scoped_lock lock(one_caller);
  *total = standin::gpu_bytes();
  *free = *total - allocated_bytes;
  return sticky_error;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  const std::scoped_lock lock(one_caller);
  if (captures > 0) {
    return cudaErrorStreamCaptureUnsupported;
  }
  if (allocated_bytes + bytes > standin::gpu_bytes() || posix_memalign(memory, 256, bytes) != 0) {
    return cudaErrorMemoryAllocation;
  }
  std::memset(*memory, 0xFF, bytes);
  ASAN_POISON_MEMORY_REGION(*memory, bytes);
  allocations[static_cast<const char*>(*memory)] = bytes;
  allocated_bytes += bytes;
  return sticky_error;
}

cudaError_t cudaFree(void* memory) {
  const std::scoped_lock lock(one_caller);
  wait_for_the_device();
  const auto allocation = allocations.extract(static_cast<const char*>(memory));
  if (allocation.empty()) {
    return cudaErrorInvalidValue;
  }
  allocated_bytes -= allocation.mapped();
  std::free(memory);
  return sticky_error;
}

cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
  const std::scoped_lock lock(one_caller);
  if (captures > 0) {
    return cudaErrorStreamCaptureUnsupported;
  }
  return posix_memalign(memory, 256, bytes) == 0 ? sticky_error : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void* memory) {
  const std::scoped_lock lock(one_caller);
  wait_for_the_device();
  std::free(memory);
  return sticky_error;
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream) {
  if (!standin::is_device_memory(memory, bytes)) {
    return cudaErrorInvalidValue;
  }
  return standin::enqueue(stream, [=] { std::memset(memory, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind == cudaMemcpyDeviceToHost) {
    return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
  }
  if (!standin::is_device_memory(to, bytes) || standin::is_device_memory(from, 1)) {
    return cudaErrorInvalidValue;
  }
  return standin::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                              std::size_t from_pitch, std::size_t width, std::size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream) {
  if (kind != cudaMemcpyDeviceToHost || standin::is_device_memory(to, 1) ||
      !standin::is_device_memory(from, (height - 1) * from_pitch + width)) {
    return cudaErrorInvalidValue;
  }
  return standin::enqueue(stream, [=] {
    for (std::size_t row = 0; row < height; ++row) {
      std::memcpy(static_cast<char*>(to) + row * to_pitch,
                  static_cast<const char*>(from) + row * from_pitch, width);
    }
  });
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
  return stream_of(stream).capture != nullptr ? cudaErrorStreamCaptureUnsupported
                                              : drain(stream_of(stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const std::scoped_lock lock(one_caller);
  stream->asked = !stream->asked && !stream->pending.empty();
  return stream->asked ? cudaErrorNotReady : cudaStreamSynchronize(stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new StandInEvent;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::scoped_lock lock(one_caller);
  if (event->gpu != stream->gpu) {
    return cudaErrorInvalidResourceHandle;
  }
  event->stream = stream;
  if (stream->capture != nullptr) {
    return cudaSuccess;
  }
  event->reached = std::make_shared<bool>(false);
  return standin::enqueue(stream, [reached = event->reached] { *reached = true; });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const std::scoped_lock lock(one_caller);
  return *event->reached || sticky_error != cudaSuccess ? sticky_error
                                                        : drain(*event->stream, *event->reached);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const std::scoped_lock lock(one_caller);
  event->asked = !event->asked && !*event->reached;
  return event->asked ? cudaErrorNotReady : cudaEventSynchronize(event);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (event->stream == nullptr || event->stream->capture == nullptr) {
    return cudaErrorInvalidValue;
  }
  if (stream->capture == nullptr) {
    return cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  }
  cudaGraph_t branch = nullptr;
  cudaStreamEndCapture(event->stream, &branch);
  std::ranges::move(branch->work, std::back_inserter(stream->capture->work));
  return cudaGraphDestroy(branch);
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
  if (standin::has_fault("crash")) {
    return standin::enqueue(stream, [] { sticky_error = cudaErrorIllegalAddress; });
  }
  for (const auto& work : executable->work) {
    standin::enqueue(stream, work);
  }
  return sticky_error;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return cudaGraphDestroy(executable);
}
