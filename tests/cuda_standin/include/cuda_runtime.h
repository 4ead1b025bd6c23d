// A stand-in for the CUDA runtime, so that the real kernels and their host code run without a GPU.
// It is for tests only: nothing timed on it says anything about a GPU.
//
// Threads are fibers, with real barriers and shuffles. Device memory starts as NaNs, and
// AddressSanitizer guards it against the host and against accesses out of bounds.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <tuple>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's own names
#define __global__
#define __device__
#define __shared__
#define __grid_constant__
#define __launch_bounds__(threads, blocks)
#define CUDART_VERSION 0

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorInvalidConfiguration,
  cudaErrorInvalidDevice,
  cudaErrorNoDevice,
  cudaErrorNotReady,
  cudaErrorStreamCaptureUnsupported,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal };
inline constexpr unsigned cudaStreamNonBlocking = 1;

using cudaStream_t = struct StandInStream*;
using cudaGraph_t = struct StandInGraph*;
using cudaGraphExec_t = struct StandInGraph*;

struct dim3 {
  unsigned x = 1;
  dim3() = default;
  explicit dim3(unsigned x) noexcept : x(x) {}
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  std::size_t dynamicSmemBytes;
  cudaStream_t stream;
};

struct cudaDeviceProp {
  char name[256];
  struct {
    char bytes[16];
  } uuid;
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

const char* cudaGetErrorString(cudaError_t status);
cudaError_t cudaDriverGetVersion(int* version);
// NEP_STANDIN_GPUS sets the count; the default is 2.
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total);

cudaError_t cudaMalloc(void** memory, std::size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                              std::size_t from_pitch, std::size_t width, std::size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamQuery(cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);

namespace standin {

// Queues work that may touch device memory. It runs when the host waits for the stream.
void enqueue(cudaStream_t stream, std::function<void()> work);
bool is_device_memory(const void* start, std::size_t bytes);
cudaError_t launch(const cudaLaunchConfig_t& config, std::function<void()> thread);
// Runs all threads of a grid, block by block.
void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);
std::uint64_t shuffle_xor(std::uint64_t bits, int lane_mask);

}  // namespace standin

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  static_assert(sizeof(std::tuple<Parameters...>) <= 4096,
                "a kernel's arguments are limited to 4 KiB");
  return standin::launch(*config, [=] { kernel(arguments...); });
}

void __syncthreads();
void __syncwarp();

template <class Number>
Number __shfl_xor_sync(unsigned /*all_lanes*/, Number value, int lane_mask) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = standin::shuffle_xor(bits, lane_mask);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

unsigned __ballot_sync(unsigned all_lanes, int predicate);
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

inline unsigned long long atomicAdd(unsigned long long* sum, unsigned long long value) {
  return (*sum += value) - value;
}
inline void atomicMax(int* most, int value) { *most = value > *most ? value : *most; }
inline long long __float2ll_rn(float value) { return std::llrint(value); }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
